"""The stash and `retrieve_context`."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.memory import InMemoryStore
from samples import SAMPLES
from scripted import Scripted, call, events, fetches, filler, references_in, run, sculptor, text_in
from shorthand import both_ways, managed, results_in, retrieve, returning, warnings

from context_sculpting.context import Offload

TEXT = filler("doc", 20_000)  # 2,000 lines of 40 characters
stores = pytest.mark.parametrize("store", [lambda: None, InMemoryStore], ids=["checkpoints", "store"])


def stashed(*texts, **options):
    """A function that retrieves, and the texts' references."""
    inner = Scripted(*[call("give") for _ in texts])
    manager = managed(Offload.drop("tool_results"))
    graph = sculptor(inner, tools=[returning(*texts)], context_manager=manager, **options)
    run(graph)
    return lambda **arguments: retrieve(graph, inner, **arguments), *references_in(inner.requests[-1])


def test_a_long_answer_is_bounded_and_says_how_to_get_the_rest():
    get, reference = stashed(TEXT)
    first = get(reference=reference).text
    assert first.startswith(TEXT[:40_000]) and len(first) < 40_100
    assert get(reference=reference, offset=int(re.search(r"offset=(\d+)", first)[1])).text == TEXT[40_000:]


@pytest.mark.parametrize("lines", ["10-12", [10, 12], {"start": 10, "end": 12}, "10:12"], ids=str)
def test_a_range_gives_numbered_lines(lines):
    get, reference = stashed(TEXT)
    found = get(reference=reference, line_range=lines).text.split("\n")
    assert found == [f"{n}: {TEXT.splitlines()[n - 1]}" for n in (10, 11, 12)]


def test_a_hit_is_marked_among_its_neighbours():
    get, reference = stashed(TEXT)
    found = get(reference=reference, pattern="line 100 ").text.split("\n")
    assert [line.partition(":")[0] for line in found] == [f"{' >'[n == 100]} {n}" for n in range(95, 106)]
    assert get(reference=reference, pattern="line 100 ", context_lines=0).text == found[5]


def test_a_mistake_is_an_error_that_says_what_to_do():
    get, reference = stashed(TEXT)
    for arguments, hint in [
        ({"reference": "t9-00000000"}, "list"),
        ({"reference": reference, "line_range": "5000-5010"}, "2,001 lines"),
        ({"reference": reference, "offset": 10**6}, "80,000 characters"),
        ({"reference": reference, "line_range": "the middle"}, "10-50"),
    ]:
        result = get(**arguments)
        assert result.status == "error" and hint in result.text


def test_an_invalid_pattern_is_searched_for_literally():
    get, reference = stashed("one\nf(x\nthree")
    assert "> 2: f(x" in get(reference=reference, pattern="(").text


@pytest.mark.parametrize("pattern", ["(a|aa)+$", "((a{999}){999}){999}"])
def test_no_pattern_hangs_the_process(pattern):
    get, _ = stashed("a" * 200 + "!")
    assert re.search("took too long|too large|Nothing", get(pattern=pattern).text)


def test_a_pattern_may_have_many_counted_repeats():
    get, _ = stashed("2026-01-02 10:11:12 123e4567-e89b-12d3-a456-426614174000 failed")
    pattern = r"\d{4}-\d{2}-\d{2} \d{2}:\d{2}:\d{2} \w{8}-\w{4}-\w{4}-\w{4}-[0-9a-f]{12}"
    assert "failed" in get(pattern=pattern).text


def test_any_part_of_one_long_line_can_be_read():
    get, reference = stashed("x" * 60_000 + "NEEDLE" + "x" * 60_000)
    assert get(reference=reference, offset=60_000).text.startswith("NEEDLE")
    assert "NEEDLE" in get(reference=reference, pattern="NEE").text


@stores
def test_the_whole_stash_is_listed_and_searched(store):
    get, apple, pear = stashed("an apple", "a pear", store=store())
    assert apple in (listed := get().text) and pear in listed
    assert pear in (found := get(pattern="pear").text) and apple not in found


def test_a_search_reads_a_store_of_many_pages():
    inner = Scripted(*fetches(1))
    inner.script[0].tool_calls = [reply.tool_calls[0] for reply in fetches(120)]
    graph = sculptor(inner, store=InMemoryStore(), context_manager=managed(Offload.drop("tool_results")))
    run(graph)
    assert all(f"doc{n} line 1" in retrieve(graph, inner, pattern=f"doc{n} ").text for n in (1, 120))


@pytest.mark.parametrize("manager", ["auto", managed(Offload.truncate("tool_results"))], ids=["auto", "own"])
def test_what_was_retrieved_arrives_whole_and_is_not_stashed_again(manager):
    def ask_for_it(request):
        return call("retrieve_context", reference=references_in(request)[0])

    inner = Scripted(call("fetch", label="doc", tokens=5_000), ask_for_it)
    out = run(sculptor(inner, context_manager=manager))
    assert results_in(inner.requests[-1])[-1].text == filler("doc", 5_000)
    assert len(events(out, "stash")) == 1


def test_a_ranged_read_arrives_whole_where_a_plain_one_is_previewed():
    def read(path: str, start_line: int | None = None) -> str:
        """Read a file."""
        return filler(path, 5_000)

    inner = Scripted(call("read", path="a"), call("read", path="b", start_line=1))
    run(sculptor(inner, tools=[read]))
    assert filler("a", 5_000) not in text_in(inner.requests[1])
    assert filler("b", 5_000) in text_in(inner.requests[2])


@stores
def test_a_thread_cannot_read_anothers_stash(store):
    get, reference = stashed("the secret", store=store())
    for other in ("10", "1.stash", "%", "*"):
        config = {"configurable": {"thread_id": other}}
        assert get(config=config, reference=reference).status == "error"
        assert "the secret" not in get(config=config, pattern="secret").text + get(config=config).text
    assert get(reference=reference).text == "the secret"


def test_with_a_store_the_checkpoints_hold_no_stash():
    graph = sculptor(Scripted(*fetches(1, 5_000)), store=InMemoryStore())
    out = run(graph)
    assert events(out, "stash") and not out.get("stash")


def test_a_reference_resolves_in_a_new_process_with_a_checkpointer_alone(tmp_path):
    inner = Scripted(call("fetch", label="doc", tokens=20_000))
    with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
        run(sculptor(inner, checkpointer=saver))
    program = """
import sys
from langgraph.checkpoint.sqlite import SqliteSaver
from shorthand import retrieve
from scripted import Scripted, sculptor
with SqliteSaver.from_conn_string(sys.argv[1]) as saver:
    inner = Scripted()
    print(retrieve(sculptor(inner, checkpointer=saver), inner, reference=sys.argv[2], line_range="1000").text)
"""
    command = [sys.executable, "-c", program, tmp_path / "threads.db", references_in(inner.requests[-1])[0]]
    done = subprocess.run(
        command, cwd=Path(__file__).parents[1] / "support", capture_output=True, text=True, check=True
    )
    assert done.stdout.startswith("1000: doc line 1000 ")


class Failing(InMemoryStore):
    down = True

    def batch(self, operations):
        if self.down:
            raise OSError("No space left on device")
        return super().batch(operations)

    async def abatch(self, operations):
        return self.batch(operations)


@both_ways
def test_a_store_that_fails_leaves_no_dead_reference(play):
    inner = Scripted(call("give"))
    graph = sculptor(inner, tools=[returning(TEXT, effects=None)], store=Failing())
    out = play(graph)
    assert out["status"] == "done" and any("No space left" in warning for warning in warnings(out))
    reference = references_in(inner.requests[-1])[0]
    assert "doc line 999 " in retrieve(graph, inner, reference=reference, line_range="999").text
    found = retrieve(graph, inner, pattern="line 999 ").text
    assert "doc line 999 " in found and "No space left" in found


def test_a_store_that_fails_on_reading_is_an_error_for_the_model_until_it_is_back():
    store = Failing()
    store.down = False
    get, reference = stashed("the text", store=store)
    store.down = True
    assert get(reference=reference).status == "error"
    store.down = False
    assert get(reference=reference).text == "the text"


@stores
def test_a_query_ranks_the_whole_stash(store):
    texts = [
        "Lamps are refunded.",
        TEXT + "A damaged violin is refunded in nine days.\n" + TEXT,
        "A violin has four strings.",
    ]
    get, _, best, _ = stashed(*texts, store=store())
    first = get(query="refund for my damaged violin").text.split("\nt")[0]
    assert first.startswith(best) and "nine days" in first and len(first) < 1_000
    lines = re.search(r"lines (\d+-\d+)", first)[1]
    assert "2001: " in get(reference=best, line_range=lines).text
    assert "Nothing matches" in get(query="trombone").text


@pytest.mark.parametrize("kind", ["chinese", "russian", "json", "prose on one line"])
def test_a_query_searches_one_reference_in_any_script(kind):
    text, question, answer, *_ = SAMPLES[kind]
    get, reference, other = stashed(text, question)
    found = get(reference=reference, query=question).text
    assert all(part in found for part in answer) and other not in found


def test_of_equal_passages_the_newest_is_first():
    get, old, new = stashed("timeout = 300", "timeout = 400")
    assert re.findall(r"t\d+-\w+", get(query="timeout").text) == [new, old]


def test_pages_and_hits_end_between_values_and_pages_lose_nothing():
    text = json.dumps([{"total": 100_000.57 + n} for n in range(3_000)])
    get, reference = stashed(text)
    page, _, more = get(reference=reference).text.rpartition("\n")
    assert page + get(reference=reference, offset=int(re.search(r"offset=(\d+)", more)[1])).text == text
    hit = get(reference=reference, pattern="101500").text.partition("): ")[2]
    assert {len(number) for number in re.findall(r"\d[\d.]*", f"{page} {hit}")} == {9}


def test_a_large_store_is_read_in_a_few_pages():
    class Counting(InMemoryStore):
        searches = 0

        def search(self, *args, **options):
            self.searches += 1
            return super().search(*args, **options)

    get, _ = stashed("a violin", store=(store := Counting()))
    [namespace] = [name for name in store.list_namespaces() if name[-1] == "stash"]
    for n in range(5_000):
        store.put(namespace, f"t1-{n:08x}", {"json": json.dumps({"label": "old", "text": f"parcel {n}"})})
    store.searches = 0
    assert get(query="parcel 4999").text.startswith(f"t1-{4999:08x}") and store.searches <= 4
