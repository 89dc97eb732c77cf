"""`sculpt run`: starts a run of a task or a prompt."""

import os
import re
from argparse import Namespace
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from ..core.errors import SettingsError
from ..runs import Job, Recipe, start_run
from ..tasks import Task, load_task, shipped_tasks
from .inputs import DEFAULT_MODELS, OWN_DATABASE, flags, settings_file, verify_command
from .piped import with_piped
from .prices import warn_of_missing_prices
from .running import conclude, hooks, with_consent
from .terminal import Terminal


def main(args: Namespace, terminal: Terminal) -> int:
    file, overrides = settings_file(args.config), flags(args)
    recipe = Recipe.read(file, overrides | OWN_DATABASE) if file else Recipe(DEFAULT_MODELS | overrides)
    recipe = _with_workspace(recipe, args.workspace, args.read_only or [])
    has_workspace = bool(recipe.data.get("workspace"))
    work = _work(args.work, args.prompt or args.work == "-", has_workspace)
    has_prompt_flags = args.workspace or args.copy or args.verify or args.branch or args.read_only
    if isinstance(work, Task) and has_prompt_flags:
        raise SettingsError(
            f"The task {work.name} has its own workspace and verifier. Leave out --workspace, --copy, "
            "--read-only, --verify and --branch, or add --prompt if this is a prompt."
        )
    verify, settings = verify_command(args), recipe.settings()
    if isinstance(work, str):
        prompt = with_piped(work, settings.model_dump(mode="json"), terminal)
        work = _work(prompt, is_prompt=True, has_workspace=has_workspace)
        if not has_workspace:
            terminal.note("The agent has no files and no shell. For those, add --workspace DIR.")
    with suppress(SettingsError):  # starting the run reports it
        warn_of_missing_prices(settings, terminal)
    summary = with_consent(
        terminal,
        lambda more: start_run(
            Job(work, recipe.with_(more), args.copy, verify, branch=args.branch),
            args.runs_dir,
            hooks(terminal),
        ),
    )
    code = conclude(terminal, summary)
    terminal.result(summary)
    return code


def _with_workspace(recipe: Recipe, folder: Path | None, read_only: list[str]) -> Recipe:
    """Add `--workspace` and `--read-only` to the file's `workspace`, keeping all of its protection."""
    if not (folder or read_only):
        return recipe
    written = recipe.settings().workspace
    options = written.model_dump(mode="json", exclude_defaults=True) if written else {}
    if not (folder or written):
        raise SettingsError("--read-only needs a folder to work in. Add --workspace DIR.")
    options["read_only"] = [*options.get("read_only", ()), *read_only]
    return recipe.with_({"workspace": options | ({"path": str(folder.absolute())} if folder else {})})


def _work(text: str, is_prompt: bool, has_workspace: bool) -> Task | str:
    if not text.strip():
        raise SettingsError(
            f"There is nothing to do. Give a prompt, or a task: {', '.join(shipped_tasks())}."
        )
    if is_prompt or not _names_a_task(text.strip(), has_workspace):
        return text
    try:
        return load_task(text.strip())
    except SettingsError as error:
        if os.path.exists(text) or text in shipped_tasks():
            raise
        raise SettingsError(f"{error} If it is a prompt, add --prompt.") from None


def _names_a_task(text: str, has_workspace: bool) -> bool:
    """Whether the text names a task. A mistyped name counts too, so that it is not paid for as a prompt."""
    if len(text.encode(errors="replace")) > 250 and not os.path.exists(text):  # too long for a file's name
        return False
    path = os.path.expanduser(text)
    known = [*shipped_tasks(), *(file.parent.name for file in Path().glob("*/task.yaml"))]
    if os.path.exists(path) or get_close_matches(text.lower(), known, cutoff=0.8):
        return True
    if re.fullmatch(r"[!-~]+", text):  # one word
        return not has_workspace or bool(re.search(r"\w[-_/\\.]\w|/$", text))
    return not has_workspace and os.path.isdir(os.path.dirname(path))
