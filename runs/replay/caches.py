"""The providers' prompt caches at their best: an entry never expires, and a look-up never fails.

`use` gives two places in a prompt: where the part that is read ends, and where the part that is stored does.
"""

import hashlib
from bisect import bisect_right

from ...models.caching import CacheRules, cache_rules
from ...models.providers import gpt_version
from .billing import Prompt


class PrefixCache:
    """A cache of every prefix that it has seen, in steps of `step` tokens."""

    def __init__(self, rules: CacheRules, step: int) -> None:
        self.rules, self._step, self._seen = rules, step * 4, set[bytes]()
        self._latest, self._hash = "", hashlib.sha256()

    def use(self, prompt: Prompt) -> tuple[int, int]:
        text = prompt.text
        if not text.startswith(self._latest):  # else only what is new needs hashing
            self._latest, self._hash = "", hashlib.sha256()
        cached = len(self._latest)
        for end in range(cached + self._step, len(text) + 1, self._step):
            self._hash.update(text[end - self._step : end].encode(errors="replace"))
            if (key := self._hash.digest()) in self._seen:
                cached = end
            self._seen.add(key)
        self._latest = text[: len(text) - len(text) % self._step]
        return cached, len(text)


class MarkCache:
    """A cache of the prefixes that ended at a mark. It looks for one only near a mark."""

    def __init__(self, rules: CacheRules) -> None:
        self.rules, self._seen = rules, set[int]()

    def use(self, prompt: Prompt) -> tuple[int, int]:
        marks, reach = prompt.marks[: self.rules.marks], self.rules.look_back
        if self.rules.marks_the_end:
            near, marks = prompt.input_ends[-reach - 1 :], [*marks, *prompt.input_ends[-1:]]
        else:
            counts = (bisect_right(prompt.block_ends, mark) for mark in marks)
            near = [end for count in counts for end in prompt.block_ends[max(0, count - reach) : count]]
        ends = sorted({*near, *marks}, reverse=True)
        cached = next((end for end in ends if hash(prompt.text[:end]) in self._seen), 0)
        self._seen.update(hash(prompt.text[:end]) for end in marks)
        return cached, max([cached, *marks])


Cache = PrefixCache | MarkCache


def cache_for(model: str) -> Cache:
    rules = cache_rules(model)
    # The step is documented only for GPT-5.5. For the others it is that of OpenAI's reported counts.
    step = 2_048 if gpt_version(model) == (5, 5) else 128
    return PrefixCache(rules, step) if rules.automatic else MarkCache(rules)
