"""The system prompt of a run that has a workspace, unless the user gives one."""

from langchain_core.tools import ToolException

from ..context.reducers import reduce
from ..core.secrets import redact
from ..tools import Workspace, files
from ..tools.sandbox import is_sealed, uses_bubblewrap

_INSTRUCTIONS = "AGENTS.md"
_MOST_TOKENS = 8_000
_CAUTIOUS = 2_000  # tokens, where only a local server knows the window

_PROMPT = """\
You work on the files of one folder, the workspace. Paths are relative to it.
Find things with search_files and list_files, and read a long file by range. Read text before you change it: \
edit_file needs the exact old text. Calls that do not depend on each other can go in one reply.
Each bash command starts a new shell in the workspace.{sandbox}
Change only what the task needs. Check your work before you answer: run the tests or the program. \
Then say what you changed, and what you could not check."""


def default_prompt(workspace: Workspace, window: int | None) -> str:
    sandbox = " It runs in a sandbox, and can change no file outside." * uses_bubblewrap(workspace.sandbox)
    prompt = _PROMPT.format(sandbox=sandbox + " There is no network." * is_sealed(workspace.sandbox))
    root = workspace.options.path.resolve()
    try:  # as the agent would read it, so a link cannot lead outside
        text = files.load(root, files.locate(root, _INSTRUCTIONS), _INSTRUCTIONS).content
    except (ToolException, OSError):
        return prompt
    if not (text := redact(text).strip()):
        return prompt
    shown = reduce(text, min(_MOST_TOKENS, window // 8) if window else _CAUTIOUS)
    rest = "" if shown == text else " This is an excerpt, so read the file for the rest."
    return f"{prompt}\n\nFollow the workspace's {_INSTRUCTIONS}.{rest}\n\n{shown}"
