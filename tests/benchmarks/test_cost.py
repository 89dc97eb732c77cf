import json
import re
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
    (tmp_path / "openhands.jsonl").write_text(json.dumps({"messages": reading(14, 2_500)}))
    (tmp_path / "mini-swe-agent.jsonl").touch()
    results = tmp_path / "results.json"
    flags = ["--sets", "steady-32k", "steady-newer-128k", "--only", "none", "sculptor", "adaptive"]
    subprocess.run(
        [sys.executable, BENCHMARKS / "cost.py", tmp_path, *flags, "--results", results], check=True
    )
    saved = json.loads(results.read_text())

    assert [saved["steady-32k"]["none"][key] for key in ("finished", "refused", "charged")] == [0, 1, 1]
    for row, settings in (
        (saved["steady-32k"]["sculptor"], "window: 32k"),
        (saved["steady-newer-128k"]["adaptive"], "window: 128k\ninner: gpt-6.1-terra\nouter: gpt-6.2-sol"),
    ):
        (tmp_path / "settings.yaml").write_text(settings)
        played = replay(tmp_path / "openhands.jsonl", [tmp_path / "settings.yaml"]).rows[1]
        assert (row["finished"], row["reviews"], row["short"]) == (1, played.reviews, played.short)
        assert row["charged"] == pytest.approx(played.charged, rel=0.01)


def test_the_server_refuses_a_call_with_no_result():
    import openai
    from cost_server import INNER, Server

    from context_sculpting.runs.recordings import Recording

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


def test_the_readme_quotes_the_saved_results():
    from cost_page import RESULTS

    saved, readme = json.loads(RESULTS.read_text()), (BENCHMARKS.parent / "README.md").read_text("utf-8")
    steady, support = saved["steady-128k"], saved["support-128k"]
    for row in (steady[name] for name in ("sculptor", "strands", "editing", "adaptive")):
        alone = f" (the large model alone: {row['outer_alone']:.2f})" if row["reviews"] else ""
        assert f"| {row['charged']:.2f}{alone} | {row['short']:g}% | {row['edits']:g}% |" in readme
    advice = readme.partition("The large model alone can be cheaper")[2].partition("\n\n")[0]
    costs = [row["charged"] for row in (steady["every-turn"], support["adaptive"], support["chat"])]
    assert re.findall(r"\d+\.\d\d", advice) == [f"{n:.2f}" for n in (support["chat"]["outer_alone"], *costs)]
