import re
from pathlib import Path

from context_sculpting.graph.settings import Settings


def test_the_reference_lists_every_key():
    page = (Path(__file__).parents[2] / "docs/settings.md").read_text("utf-8")
    assert set(re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE)) == set(Settings.model_fields)
