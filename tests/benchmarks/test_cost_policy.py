"""What the default policy's savings rest on."""

from itertools import pairwise

from langchain_core.tools import tool
from scripted import Scripted, call, events, fetches, filler, references_in, run, sculptor, text_in


def edits_at(cached_price):
    inner = Scripted(*fetches(40, tokens=500))
    spec = {"model": inner, "price": {"input": 1, "cached_input": cached_price, "output": 4}}
    return [event["turn"] for event in events(run(sculptor(spec)), "compaction")], inner.requests


def test_edits_are_seldom_and_every_other_request_extends_the_last():
    turns, requests = edits_at(0.1)
    broken = [turn for turn, (old, new) in enumerate(pairwise(requests), 1) if new[: len(old)] != old]
    assert broken == turns and 1 <= len(turns) <= len(requests) / 5


def test_the_cheaper_the_cache_the_longer_old_turns_are_kept():
    usual, cheap, cheapest = (edits_at(price)[0] for price in (0.1, 0.05, 0.02))
    assert usual[0] < cheap[0] and not cheapest


def test_the_log_of_old_turns_keeps_their_arguments_and_only_grows():
    turns, requests = edits_at(0.1)
    first, last = requests[turns[0]], requests[-1]
    assert last[:2] == first[:2] and "label=doc1 " in first[1].text and references_in(first[1:2])
    assert filler("doc1", 500) not in text_in(last) and filler("doc40", 500) in text_in(last)


def test_a_preview_names_the_files_that_it_hides():
    @tool
    def build() -> str:
        """Build it."""
        return f"{filler('before', 3_000)}\nwarning in src/hidden_parser.py\n{filler('after', 3_000)}"

    inner = Scripted(call("build"))
    run(sculptor(inner, tools=[build]))
    preview = inner.requests[-1][-1].text
    assert "src/hidden_parser.py" in preview and "before line 150 " not in preview
