"""The ledger has one owner."""

import ast
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MUTATORS = {"append", "clear", "extend", "pop", "setdefault", "update"}


def writes_to_ledger(source):
    for node in ast.walk(ast.parse(source)):
        mutates = isinstance(node, ast.Attribute) and node.attr in MUTATORS
        assigns = isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load)
        if (mutates or assigns) and "ledger" in ast.unparse(node.value).split("."):
            yield ast.unparse(node)


@pytest.mark.parametrize("line", ["ledger.turn = 1", "t.ledger.used.edits += 1", "ledger.held.pop(key)"])
def test_the_check_finds_a_write(line):
    assert list(writes_to_ledger(line))


def test_only_its_own_methods_assign_to_it():
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["pyright"]["include"]
    files = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    assert not [(path, line) for path in files for line in writes_to_ledger(path.read_text("utf-8"))]
