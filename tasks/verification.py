"""Runs the command that says whether a task was achieved, where the agent cannot have tampered with it."""

import sys
import tempfile
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib.machinery import all_suffixes
from pathlib import Path

from ..core.errors import SculptError
from ..tools import Completed, Sandbox, run_command
from .copies import end_of, entries, lay_over, links_out, remove

# Hooks: files that take effect just by being there. Commands have .venv/bin at the head of their PATH.
_HOOKS = {".venv", "conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"}
_HOOK_MODULES = {"sitecustomize", "usercustomize"}
_HOOK_SUFFIXES = {".dist-info", ".egg-info"}  # they can declare a pytest plugin
_PYTEST_MODULES = {"pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments"}


@dataclass(frozen=True)
class Verification:
    passed: bool
    output: str
    exit_code: int | None = field(default=None, compare=False)
    """None if the command timed out, or did not decide the result."""


def verify(
    command: str,
    workspace: Path,
    sandbox: Sandbox,
    timeout: float,
    overlay: Path | None = None,
    *,
    prepare: Callable[[Path], object] | None = None,
) -> Verification:
    """Run `command` in the workspace or, with an overlay, in a copy of it that has the overlay on top.

    `prepare` fills a folder with the workspace as the agent got it, to tell its own files from planted ones.
    """
    if overlay is None:
        done = run_command(command, workspace, sandbox, timeout)
        return Verification(done.exit_code == 0, outcome(done, timeout), done.exit_code)
    with tempfile.TemporaryDirectory(prefix="sculpt-verify-", ignore_cleanup_errors=True) as temporary:
        try:
            left_out = _assemble(Path(temporary), workspace.resolve(), overlay.resolve(), prepare)
        except PermissionError as error:
            return Verification(False, f"Verification cannot read {error.filename}.")
        except OSError as error:
            raise SculptError(f"The workspace could not be copied for verification: {error}") from error
        result = verify(command, Path(temporary), sandbox, timeout)
    if not left_out:
        return result
    note = f"[left out, as they could change how the verifier runs: {', '.join(map(str, left_out))}]"
    return replace(result, output=f"{result.output}\n{note}".lstrip("\n"))


def outcome(done: Completed, timeout: float) -> str:
    """A command's output, and how it ended if it failed."""
    ending = f"[timed out after {timeout:g} s]" if done.exit_code is None else f"[exit {done.exit_code}]"
    return f"{done.output.rstrip()}\n{'' if done.exit_code == 0 else ending}".strip("\n")


def _assemble(
    copy: Path, workspace: Path, overlay: Path, prepare: Callable[[Path], object] | None
) -> list[Path]:
    """Fill `copy` with the agent's work and the overlay. Returns what it left out of the work."""
    supplied = {entry.relative_to(overlay) for entry in entries(overlay)}
    hooks, shadows, links = _suspects(workspace, supplied)
    original: set[Path] = set()
    configs = {
        e.relative_to(workspace)
        for e in entries(workspace, {workspace / h for h in hooks})
        if _pytest_settings(e)
    }
    if prepare and ((hooks | configs) - supplied or shadows):
        prepare(copy)
        hooks |= {
            path for path in configs if _pytest_settings(copy / path) != _pytest_settings(workspace / path)
        }
        original = {entry.relative_to(copy) for entry in entries(copy)}
        _keep_only({copy / path for path in hooks & original}, copy)
    skipped = hooks | links | (shadows - original)
    lay_over(workspace, copy, {workspace / path for path in skipped})
    lay_over(overlay, copy)
    return sorted(skipped - (hooks & original) - supplied)


def _suspects(workspace: Path, supplied: set[Path]) -> tuple[set[Path], set[Path], set[Path]]:
    """Find the hooks, the modules that shadow the verifier's imports, and links out of the agent's work."""
    import_folders = {Path(), *(path.parent for path in supplied)}
    taken = sys.stdlib_module_names | _PYTEST_MODULES
    hooks: set[Path] = set()
    shadows: set[Path] = set()
    links = {link.relative_to(workspace) for link in links_out(workspace)}
    for entry in entries(workspace):
        path, module = entry.relative_to(workspace), _module_name(entry)
        importable = module and path.parent in import_folders and path not in supplied
        if not hooks.isdisjoint(path.parents):
            links.discard(path)
        elif entry.name in _HOOKS or entry.suffix in _HOOK_SUFFIXES or module in _HOOK_MODULES:
            hooks.add(path)
        elif entry.is_symlink() and path not in links and _leads_to(entry, workspace, supplied):
            links.add(path)
        elif importable and (module in taken or path.with_name(f"{module}.py") in supplied):
            shadows.add(path)
    return hooks, shadows, links


def _pytest_settings(file: Path) -> object:
    """Read pytest's section of a configuration file that it shares with other tools."""
    with suppress(OSError, ValueError, AttributeError):
        if file.name == "pyproject.toml" and file.is_file():
            return tomllib.loads(file.read_text()).get("tool", {}).get("pytest")
        if file.name in ("tox.ini", "setup.cfg") and file.is_file():
            return file.read_text().partition("pytest]")[2].partition("\n[")[0]
    return None


def _leads_to(link: Path, workspace: Path, supplied: set[Path]) -> bool:
    end = end_of(link)
    return end == workspace or end.relative_to(workspace) in supplied


def _module_name(entry: Path) -> str | None:
    name, dot, suffix = entry.name.partition(".")
    if dot:
        return name if dot + suffix in all_suffixes() else None
    return name if any(entry.glob("__init__.*")) else None


def _keep_only(kept: set[Path], folder: Path) -> None:
    parents = {parent for path in kept for parent in path.parents}
    for entry in entries(folder, kept):
        if entry not in parents:
            remove(entry)
