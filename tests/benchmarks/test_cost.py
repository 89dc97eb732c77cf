import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from transcripts import reading

from context_sculpting.runs.replay import replay

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)


def test_real_clients_against_the_server_agree_with_replay(tmp_path):
    for source in ("openhands", "mini-swe-agent"):
        (tmp_path / f"{source}.jsonl").write_text(json.dumps({"messages": reading(14, 2_500)}))
    results = tmp_path / "results.json"
    flags = ["--sets", "steady-32k", "--only", "none", "sculptor", "adaptive", "--results", results]
    subprocess.run([sys.executable, BENCHMARKS / "cost.py", tmp_path, *flags], check=True)
    rows = json.loads(results.read_text())["steady-32k"]

    assert (rows["none"]["finished"], rows["none"]["refused"], rows["none"]["ratio"]) == (0, 2, 1)
    (tmp_path / "review.yaml").write_text("outer: openai:gpt-5.4")
    for name, settings in (("sculptor", []), ("adaptive", [tmp_path / "review.yaml"])):
        played = replay(tmp_path / "openhands.jsonl", settings, "32k").rows[1]
        assert (rows[name]["finished"], rows[name]["reviews"]) == (2, 2 * played.reviews)
        assert rows[name]["ratio"] == pytest.approx(played.ratio, abs=0.005)


def test_the_server_refuses_a_call_with_no_result():
    import openai
    from cost_server import INNER, Server

    from context_sculpting.runs.replay.recording import Recording

    with Server(Recording("empty", []), None) as server, pytest.raises(openai.BadRequestError):
        client = openai.OpenAI(base_url=server.url, api_key="unused")
        client.chat.completions.create(model=INNER, messages=reading(1)[:3])
    assert server.meter.refused == 1 and not server.meter.usage


def test_the_page_and_the_chart_show_the_saved_results(tmp_path):
    from cost_page import PAGE, publish

    copy = tmp_path / PAGE.name
    copy.write_bytes(PAGE.read_bytes())
    publish(page=copy)
    for suffix in (".md", ".svg"):
        fresh, saved = (path.with_suffix(suffix).read_text(encoding="utf-8") for path in (copy, PAGE))
        assert fresh == saved, "run: python benchmarks/cost_page.py"
    assert ElementTree.parse(copy.with_suffix(".svg")).getroot().tag.endswith("svg")
