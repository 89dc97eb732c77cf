"""Picks from a long text the passages and names that bear on what the user and the agent have said."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from langchain_core.messages import BaseMessage, ToolMessage

from ..core.messages import calls_of, tag_of, text_of
from ..core.tokens import text_tokens

Interests = Mapping[str, float]

_PASSAGE_LINES = 12
_FADING = 0.9  # for each later message
_PLAIN_WORD = 0.3  # beside an identifier
_SHORT_LINE = 20  # characters; such lines repeat by chance
_MOST_ALIKE = 10
_SCANNED = 200_000  # characters; beyond this a selection says little and takes long

_WORD = re.compile(r"[A-Za-z_]\w{3,60}", re.ASCII)
_TOKEN = re.compile(r"[\w./-]{4,120}", re.ASCII)
_NAME = re.compile(r"[A-Za-z]\w[./]\w*[A-Za-z]|[A-Za-z]_|_[A-Za-z]|[a-z][A-Z]|[A-Za-z]-?\d\d")
_SERIAL = re.compile(r"[a-f]{0,8}\d[\da-f]*")
_LINE_NUMBER = re.compile(r" *(\d{1,9})(?:\t|[:|] ?)")
_KEYWORDS = r"[ \t]*(?:(?:async|export|pub|static) )*(?:def|class|function|func|fn|struct|interface) "
_DEFINITION = re.compile(rf"^(?:{_LINE_NUMBER.pattern})?{_KEYWORDS}(\w+) ?[(:{{<]", re.MULTILINE)
_CODE = re.compile(r"[:;{}(),\]]$|^(?:return|import|from|#|//|@|>>>)|\w = ")


def interests(messages: Sequence[BaseMessage]) -> Interests:
    """The words of the user and the agent. The agent's fade with age."""
    weights: dict[str, float] = {}
    weight = 1.0
    for message in reversed(messages):
        if isinstance(message, ToolMessage) or "note" in tag_of(message):
            continue
        said = [
            text_of(message),
            *(str(value) for call in calls_of(message) for value in call["args"].values()),
        ]
        for word in {word for text in said for word in _WORD.findall(text[:20_000])}:
            shape = 1 if "_" in word or not word[1:].islower() else _PLAIN_WORD
            weights[word] = weights.get(word, 0) + shape * (1 if message.type == "human" else weight)
        weight *= _FADING
    return weights


def is_source(text: str) -> bool:
    """Whether it reads as code, which an agent will want to quote, and not as a program's output."""
    lines = [line for _, line in _lines(text[:20_000]) if line]
    indented = sum(line[0] in " \t" for line in lines)
    coded = sum(bool(_CODE.search(line.lstrip())) for line in lines)
    return len(lines) >= 5 and min(indented / 0.4, coded / 0.25, len(set(lines)) / 0.5) >= len(lines)


def excerpt(text: str, tokens: int, wanted: Interests, known: str = "") -> str:
    """The best passages in their order, each after `@` and its line number, less the lines that are known."""
    passages = list(_passages(text[:_SCANNED], known))
    words = [wanted.keys() & _WORD.findall(passage) for passage in passages]
    spread = Counter(word for found in words for word in found)

    def worth(index: int) -> float:
        rare = math.fsum(wanted[word] * math.log((1 + len(passages)) / spread[word]) for word in words[index])
        return rare / math.sqrt(len(passages[index]) + 100)

    chosen: list[int] = []
    for index in sorted(range(len(passages)), key=worth, reverse=True):
        if (size := text_tokens(passages[index])) <= tokens:
            tokens -= size
            chosen.append(index)
    return "\n".join(passages[index] for index in sorted(chosen))


def names(text: str, tokens: int, wanted: Interests, known: str = "") -> str:
    """What a reader would look the text up for: its definitions, files and identifiers."""
    text = text[:_SCANNED]
    counts = Counter(token.strip(".-") for token in _TOKEN.findall(text))
    defined = [name for _, name in _DEFINITION.findall(text)]
    worth = {name: math.log(2 + count) for name, count in counts.most_common(3_000) if _NAME.search(name)}
    worth = dict.fromkeys(defined, 1.0) | worth
    for name in worth:
        worth[name] += max((min(1, wanted.get(word, 0)) for word in _WORD.findall(name)[-2:]), default=0)
    found, alike = "", Counter[str]()
    for name in sorted(worth, key=worth.__getitem__, reverse=True):
        if len(found) + len(name) > tokens * 4:
            break
        # A long list of serial numbers would say nothing, and crowd out the rest.
        shape = _SERIAL.sub("0", name)
        if name not in known and name not in found and alike[shape] < _MOST_ALIKE:
            alike[shape] += 1
            found += f" {name}"
    return found.strip()


def unseen(lines: Sequence[str], known: str) -> list[str]:
    """The lines, with `...` for each stretch of those that are known."""
    marked = ["..." if len(line.strip()) >= _SHORT_LINE and line.strip() in known else line for line in lines]
    return [line for before, line in zip(["", *marked], marked, strict=False) if not before == line == "..."]


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line's own number if it has one, else its place, and the line without it."""
    for place, line in enumerate(text.split("\n"), 1):
        numbered = _LINE_NUMBER.match(line)
        yield (int(numbered[1]), line[numbered.end() :].rstrip()) if numbered else (place, line.rstrip())


def _passages(text: str, known: str) -> Iterator[str]:
    found: list[tuple[int, list[str]]] = []
    for number, line in _lines(text):
        if not line:
            continue
        size = len(found[-1][1]) if found else _PASSAGE_LINES
        if size >= _PASSAGE_LINES or (size > 2 and _DEFINITION.match(line)):
            found.append((number, []))
        found[-1][1].append(line if len(line) <= 300 else f"{line[:300]}...")
    for number, lines in found:
        new = unseen(lines, known)
        if any(len(line.strip()) >= _SHORT_LINE for line in new):
            yield "\n".join([f"@{number}", *new])
