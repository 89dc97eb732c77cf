"""The manual's examples run, its settings load and its links lead somewhere. The replies are scripted."""

import importlib
import inspect
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from openai_server import OpenAIServer, call
from scripted import PASS

from context_sculpting.cli import main
from context_sculpting.cli.arguments import parser
from context_sculpting.context import ContextManager
from context_sculpting.graph import create_sculptor
from context_sculpting.graph.settings import Settings
from context_sculpting.review import Review

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
BLOCK = re.compile(r"^(<!-- not run -->\n)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    return [code for exempt, kind, code in BLOCK.findall(text_of(page)) if kind == language and not exempt]


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language) and page != TUTORIAL]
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


def run_the_tutorials_agent(models):
    Path("shop.py").write_text(blocks(TUTORIAL, "python")[0])
    Path("shop_models.py").write_text(models)
    done = subprocess.run([sys.executable, "-B", "shop.py"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_tutorial_prints_what_it_shows_with_no_key_and_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, scripted, _ = blocks(TUTORIAL, "python")
    assert [run_the_tutorials_agent(scripted) for _ in range(2)] == blocks(TUTORIAL, "text") * 2
    [report] = [code for code in blocks(TUTORIAL, "sh") if code.startswith("sculpt report")]
    assert main(shlex.split(report)[1:]) == 0
    assert "That is too much." in Path("thread-1.report.html").read_text(encoding="utf-8")


def test_the_tutorial_runs_with_a_providers_client(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with OpenAIServer([call("refund", order="A-1001", dollars=40), PASS, "Refunded."]) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        printed = run_the_tutorials_agent(blocks(TUTORIAL, "python")[-1])
    assert [request.model for request in server.requests] == ["gpt-5.4-mini", "gpt-5.4", "gpt-5.4-mini"]
    assert printed.startswith("PAID: $40") and printed.endswith("done: Refunded.\n")


def listed_in_the_api():
    """Each module and name, with the arguments that the page gives it."""
    for section in text_of(ROOT / "docs" / "api.md").split("\n## ")[1:]:
        for cell in re.findall(r"^\| (`.*?) \| \S", section, re.MULTILINE):
            for name, arguments in re.findall(r"`(\w+)(\(.*?\))?`", cell):
                yield section.split("`")[1], name, arguments


def test_the_api_page_lists_every_public_name_and_no_other():
    folders = tomllib.loads(text_of(ROOT / "pyproject.toml"))["tool"]["setuptools"]["package-dir"].values()
    files = [
        file for folder in folders for file in (ROOT / folder).rglob("*.py") if "__all__" in text_of(file)
    ]
    paths = [file.relative_to(ROOT).with_suffix("").as_posix().removesuffix("/__init__") for file in files]
    modules = [importlib.import_module(f"context_sculpting.{path.replace('/', '.')}") for path in paths]
    public = {(module.__name__, name) for module in modules for name in module.__all__}
    assert {(module, name) for module, name, _ in listed_in_the_api()} == public


def test_the_api_page_gives_each_function_its_true_arguments():
    for module, name, arguments in listed_in_the_api():
        found = getattr(importlib.import_module(module), name)
        assert bool(arguments) == inspect.isfunction(found), name
        if arguments:
            shown, true = re.findall(r"\w+", arguments), list(inspect.signature(found).parameters)
            assert shown == (true[: len(shown)] if "..." in arguments else true), name


@pytest.mark.parametrize(
    ("page", "heading", "options"),
    [
        ("settings.md", "Key", Settings),
        ("reviewer.md", "Option", Review),
        ("context.md", "`ContextManager`", ContextManager),
    ],
)
def test_the_table_of_options_has_every_option_and_no_other(page, heading, options):
    table = text_of(ROOT / "docs" / page).split(f"\n| {heading} | Default |")[1].split("\n\n")[0]
    cells = " ".join(re.findall(r"^\| (.*?) \|", table, re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", cells)) == set(options.model_fields)


@pages_with("yaml")
def test_the_settings_pass_the_check(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my-task" / "workspace").mkdir(parents=True)
    (tmp_path / "my-task" / "task.yaml").write_text("{prompt: Go., verify: 'true'}")
    for text in blocks(page, "yaml"):
        path = Path("my-task/task.yaml" if "verify" in yaml.safe_load(text) else "sculpt.yaml")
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


def test_the_files_that_the_architecture_names_exist():
    named = re.findall(r"`([\w/]+(?:\.py|/))`", text_of(ROOT / "docs" / "architecture.md"))
    places = [ROOT, ROOT / "nodes", ROOT / "graph" / "middleware"]
    missing = {name for name in named if not any((place / name).exists() for place in places)}
    assert missing == {"graph.py", "tasks.py"}  # a user's own


def test_the_drawing_is_that_of_the_compiled_graph():
    graph = create_sculptor({"model": "openai:gpt-5.4-mini", "api_key": "unused"})
    drawing = graph.get_graph().draw_mermaid(with_styles=False)
    assert blocks(ROOT / "docs" / "architecture.md", "mermaid") == [drawing]
