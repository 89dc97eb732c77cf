"""What a type checker makes of the built package, from a user's project."""

import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

pytest.importorskip("basedpyright")
pytest.importorskip("setuptools", minversion="77")

ROOT = Path(__file__).parents[2]
WRONG = """\
from context_sculpting.graph import SculptMiddleware, create_sculptor
from context_sculpting.review import Review

create_sculptor("openai:gpt-5.4-mini", max_turns="ten")
SculptMiddleware(review="sometimes")
Review(cooldwn=3)
"""


def test_a_wrong_argument_is_reported_and_the_examples_are_clean(tmp_path):
    source, site, project = tmp_path / "source", tmp_path / "site", tmp_path / "project"
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["package-dir"]
    for folder in folders.values():
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    shutil.unpack_archive(next(source.glob("dist/*.whl")), site, "zip")
    assert (site / "context_sculpting/graph/settings.schema.json").exists()

    shutil.copytree(ROOT / "examples", project)
    (project / "wrong.py").write_text(WRONG)
    config = {"typeCheckingMode": "standard", "reportMissingTypeStubs": True, "extraPaths": [str(site)]}
    (project / "pyrightconfig.json").write_text(json.dumps(config))
    command = [sys.executable, "-m", "basedpyright", "--outputjson", "--pythonpath", sys.executable]
    report = json.loads(subprocess.run(command, cwd=project, capture_output=True).stdout)
    found = report["generalDiagnostics"]
    places = [(Path(problem["file"]).name, problem["range"]["start"]["line"] + 1) for problem in found]
    assert places == [("wrong.py", 4), ("wrong.py", 5), ("wrong.py", 6)], [p["message"] for p in found]
