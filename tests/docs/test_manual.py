"""The manual's examples run, its settings load and its links lead somewhere. The replies are scripted."""

import re
import shlex
from pathlib import Path

import pytest
import yaml
from openai_server import OpenAIServer
from scripted import PASS

from context_sculpting.cli import main
from context_sculpting.cli.arguments import parser
from context_sculpting.graph import create_sculptor

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run -->\n)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    return [code for exempt, kind, code in BLOCK.findall(text_of(page)) if kind == language and not exempt]


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def respond(request):
    return PASS if request.schema else "An answer."


@pages_with("python")
def test_the_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with OpenAIServer(respond) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        names = {"__name__": "__main__"}
        for code in blocks(page, "python"):
            exec(compile(code, page.name, "exec"), names)
    assert not server.refused


@pages_with("yaml")
def test_the_settings_pass_the_check(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my-task" / "workspace").mkdir(parents=True)
    (tmp_path / "my-task" / "task.yaml").write_text("{prompt: Go., verify: 'true'}")
    for text in blocks(page, "yaml"):
        path = Path("my-task/task.yaml" if "prompt" in yaml.safe_load(text) else "sculpt.yaml")
        path.write_text(text, encoding="utf-8")
        assert main(["check", str(path)]) == 0, text


def test_the_commands_parse():
    lines = [line for page in PAGES for code in blocks(page, "sh") for line in code.splitlines()]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if re.match(r"(bin/)?sculpt ", line)]
    assert commands and all(parser().parse_args(command) for command in commands)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", BLOCK.sub("", text_of(page))):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text_of(target)), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], link


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in text_of(PAGES[0])] == []


def test_the_drawing_is_that_of_the_compiled_graph():
    graph = create_sculptor({"model": "openai:gpt-5.4-mini", "api_key": "unused"})
    drawing = graph.get_graph().draw_mermaid(with_styles=False)
    assert blocks(ROOT / "docs" / "architecture.md", "mermaid") == [drawing]
