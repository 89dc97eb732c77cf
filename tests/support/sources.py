"""The installed source, for tests of who may use what."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def source_files():
    """Each file's text, by its path from the root."""
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["pyright"]["include"]
    paths = (
        path for folder in folders for path in (ROOT / folder).rglob("*.py") if "shipped" not in path.parts
    )
    return {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in paths}
