"""How much each passage bears on a question: BM25 without term counts, in any script.

Terms are looked for as substrings, so a text needs no tokenizer, dictionary or stemmer for its language.
"""

import math
import unicodedata
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import regex

from .cuts import UNSPACED

_QUESTION_END = 2_500  # characters read from each end of a long question
_UNSPACED_RUN = regex.compile(rf"[{UNSPACED}\p{{Hangul}}ー]+")
_COMPOUND = regex.compile(r"\w+(?:[-./@:]\w+)*")
_PART = regex.compile(r"\p{Lu}?[\p{Ll}\p{Lo}\p{M}]+|\p{Lu}+(?!\p{Ll})|\d+")
_SEPARATOR = regex.compile(r"[-./@:]")
_AFFIX = regex.compile(r"(?<=..(?:x|ch|sh))es$|(?<=..[^s])s$|^ال(?=...)")
_PREFIXED = regex.compile(r"[\p{Arabic}\p{Hebrew}]")  # these join small words to the next
_COMMON = frozenset(
    regex.findall(
        r"\w+",
        "about all also an and any are as at be been but by can could did do does for from get had has have "
        "how if in into is it its me my no not of on or our please should so some tell than that the their "
        "them then there these they this to us was we were what when where which who why will with would "
        "you your",
    )
)
_UNACCENTED = {  # Latin, Greek and Cyrillic, whose accents are often left out or move as a word is inflected
    code: unicodedata.normalize("NFD", chr(code))[0] for code in (*range(0xC0, 0x500), *range(0x1E00, 0x2000))
}
_WEAKEST = 0.4  # of the best score; a passage below it shares only a word or two by chance


class Term(NamedTuple):
    text: str
    weight: float
    starts_word: bool = True
    ends_word: bool = True


@lru_cache(maxsize=16)
def _terms(question: str) -> frozenset[Term]:
    if len(question) > 2 * _QUESTION_END:
        question = f"{question[:_QUESTION_END]} {question[-_QUESTION_END:]}"
    return frozenset[Term]().union(*map(_terms_of_word, set(question.split())))


@lru_cache(maxsize=4_096)
def _terms_of_word(written: str) -> frozenset[Term]:
    found: set[Term] = set()
    for run in _UNSPACED_RUN.findall(written):
        found.update(Term(run[at : at + 2], 0.7, False, False) for at in range(max(1, len(run) - 1)))
    for compound in _COMPOUND.findall(_UNSPACED_RUN.sub(" ", written)):
        # A whole identifier says more than its words.
        names = [compound, *_SEPARATOR.split(compound)]
        found.update(Term(_folded(name), 2) for name in names if len(_PART.findall(name)) > 1)
        for word in _PART.findall(compound):
            found.update(_forms(_folded(word)))
    return frozenset(found)


def _folded(text: str) -> str:
    return text.casefold() if text.isascii() else text.casefold().translate(_UNACCENTED)


def _forms(word: str) -> list[Term]:
    """The word and its stem, which finds "refunded" for "refunds", and "цены" for "цена"."""
    if word in _COMMON or (len(word) < 2 and not word.isdigit()):
        return []
    if word.isdigit() or len(word) < 3:
        return [Term(word, 1 if len(word) > 2 else 0.4)]
    stem = _AFFIX.sub("", word)
    shortest, ending = 4 if stem.isascii() else 3, 3 if len(stem) > 7 else 2
    stem = stem[: max(shortest, len(stem) - ending)]
    if len(stem) < 4 and stem.isascii():
        return [Term(form, 1) for form in (stem, f"{stem}s", f"{stem}es")]
    inside = len(stem) > 5 or bool(_PREFIXED.match(stem))
    return [Term(word, 0.4), Term(stem, 0.6, starts_word=not inside, ends_word=False)]


def hits(passages: Sequence[str], question: str) -> dict[Term, list[int]]:
    """For each term, the passages that hold it."""
    terms = _terms(question)
    folded = list(map(_folded, passages)) if terms else []
    text, ends = "\n".join(folded) + "\n", list(accumulate(len(passage) + 1 for passage in folded))
    found: dict[Term, list[int]] = {}
    for term in sorted(term for term in terms if term.text in text):  # sorted, so that sums repeat exactly
        word, at = term.text, text.find(term.text)
        while at >= 0:
            after = at + len(word)
            starts = not (term.starts_word and _joined(text[at - 1], word[0])) or text[at - 2] == "\\"
            if starts and not (term.ends_word and _joined(text[after], word[-1])):
                index = bisect_right(ends, at)
                found.setdefault(term, []).append(index)
                after = ends[index]
            at = text.find(word, after)
    return found


def _joined(neighbour: str, edge: str) -> bool:
    """Whether a match that has `edge` at one end goes on into the character beside it."""
    if edge.isdigit():
        return neighbour.isdigit()
    return neighbour.isalpha() and neighbour.isascii() == edge.isascii()


def weigh(found: Mapping[Term, Sequence[int]], sizes: Sequence[int]) -> dict[int, float]:
    """The score of each passage that holds a term. A rare term counts more, and a long passage less."""
    totals: dict[int, float] = {}
    for term, holders in found.items():
        worth = term.weight * math.log(1 + (len(sizes) - len(holders) + 0.5) / (len(holders) + 0.5))
        for index in holders:
            totals[index] = totals.get(index, 0) + worth
    usual = max(1, sum(sizes) / max(1, len(sizes)))
    return {index: total / (0.8 + 0.2 * sizes[index] / usual) for index, total in totals.items()}


def scores(passages: Sequence[str], question: str) -> dict[int, float]:
    """The score of each passage for the question. A term that most passages hold is not counted."""
    most = max(1, len(passages) * 0.6)
    telling = {term: holders for term, holders in hits(passages, question).items() if len(holders) <= most}
    return weigh(telling, list(map(len, passages)))


def best(scored: Mapping[int, float], weakest: float = _WEAKEST) -> list[int]:
    """The passages whose score is at least `weakest` times the best one's, the best first."""
    least = weakest * max(scored.values(), default=0)
    return sorted((i for i, score in scored.items() if score >= least), key=lambda i: (-scored[i], i))


def matching(passages: Sequence[str], question: str, weakest: float = _WEAKEST) -> list[int]:
    """The passages that bear on the question, the best first."""
    return best(scores(passages, question), weakest)
