"""The ledger, the turns and the status each have one owner."""

import ast
import re

import pytest
from sources import source_files

MUTATORS = {"append", "clear", "extend", "pop", "setdefault", "update"}


def writes_in(source):
    for node in ast.walk(ast.parse(source)):
        mutates = isinstance(node, ast.Attribute) and node.attr in MUTATORS
        assigns = isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load)
        if mutates or assigns:
            target, whole = ast.unparse(node.value), ast.unparse(node)
            in_turns = re.search(r"thread\.turns($|\[|\.)", target)
            is_status = re.fullmatch(r".*thread\._?status", whole)
            is_key = re.search(r"\.writes\[f?'(\{.*\}|sculpt_)?(ledger|turns|status)'\]", whole)
            if "ledger" in target.split(".") or in_turns or is_status or is_key:
                yield whole


@pytest.mark.parametrize(
    "line",
    [
        "ledger.turn = 1",
        "t.ledger.used.edits += 1",
        "ledger.held.pop(key)",
        "thread.turns[3]['withdrawn'] = True",
        "thread.turns.changes.update(more)",
        "self._thread._status = 'done'",
        "thread.writes[f'{thread.prefix}status'] = 'done'",
    ],
)
def test_the_check_finds_a_write(line):
    assert list(writes_in(line))


def test_only_their_own_methods_assign_to_them():
    assert not [(path, line) for path, text in source_files().items() for line in writes_in(text)]


def test_one_place_decides_that_an_invocation_is_done():
    ends = re.compile(r"\.end\(.*(answer_status|[\"']done[\"'])")
    assert [path for path, text in source_files().items() if ends.search(text)] == ["nodes/finish.py"]
