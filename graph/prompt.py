"""The system prompt of a run that has a workspace, unless the user gives one."""

from pathlib import Path

from ..tools import Workspace
from ..tools.instructions import instructions_of, skills_of
from ..tools.sandbox import asks_for_network, is_sealed, uses_bubblewrap

_PROMPT = """\
You work on the files of one folder, the workspace. Paths are relative to it.
Find things with search_files and list_files, and read a long file by range. Read text before you change it: \
edit_file needs the exact old text. Calls that do not depend on each other can go in one reply.
Each bash command starts a new shell in the workspace.{sandbox}
Change only what the task needs. Check your work before you answer: run the tests or the program. \
Then say what you changed, and what you could not check."""
_CONFINED = (
    " It runs in a sandbox, and can change no file outside."
    " .git is read-only: use git to read, and do not stage, commit or stash."
)


def default_prompt(workspace: Workspace, window: int | None) -> str:
    sandbox = " There is no network." if is_sealed(workspace.sandbox) else ""
    if asks_for_network(workspace.sandbox):
        sandbox = " It has no network, unless the call asks for it."
    if uses_bubblewrap(workspace.sandbox):
        sandbox = f"{_CONFINED}{sandbox}"
    root = workspace.options.path.resolve()
    parts = [_PROMPT.format(sandbox=sandbox), skills_of(root, window), instructions_of(root, Path(), window)]
    return "\n\n".join(filter(None, parts))
