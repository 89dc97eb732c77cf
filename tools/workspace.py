"""A folder for the agent to work in, with its tools and snapshots."""

import asyncio
import os
import re
import shutil
import sys
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Annotated, Any

from filelock import FileLock
from langchain_core.messages import ToolCall
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException, create_schema_from_function
from pydantic import BeforeValidator, Field, ValidationError, ValidationInfo, field_validator
from pydantic.json_schema import SkipJsonSchema

from ..checkpoints import Snapshots, is_env_file, thread_home
from ..checkpoints.files.snapshots import LIMIT_GB
from ..context.editing.groups import INTERRUPTED, groups
from ..context.policy.exchanges import exchanges, logged_calls
from ..core.calling import calling_thread
from ..core.config.values import Location, Options
from ..core.errors import SculptError, SettingsError
from ..core.home import private_paths
from ..core.internals import is_served
from ..core.messages import calls_of, text_of
from ..core.secrets import storable
from ..core.thread import Thread, caller_in, fingerprint
from . import files, search
from .effects import CONFINED, NEEDS_PASS
from .protection import Protection, undone_text
from .sandbox import Sandbox, asks_for_network, is_sealed, uses_bubblewrap
from .shell import run_command

_DEFAULT_SECONDS = 120.0
_MAX_SECONDS = 3600

# Models send null for an argument that they mean to leave out. It is accepted, but kept out of the schema.
_Null = SkipJsonSchema[None]
_Timeout = Annotated[float | _Null, Field(description="seconds")]
_Network = Annotated[bool | _Null, Field(description="Ask for the network, as to install a package")]


class WorkspaceOptions(Options):
    """The folder that the agent works in."""

    path: Location
    """The folder."""
    per_thread: bool | None = None
    """Give each thread a copy of its own. By default, only under a server such as `langgraph dev`."""
    read_only: tuple[str, ...] = ()
    """Paths in the folder that the agent cannot change, or patterns such as `*.lock`."""
    snapshot_gb: Annotated[float, Field(ge=0, allow_inf_nan=False)] = LIMIT_GB
    """How many gigabytes of ignored and large files the snapshots may hold."""
    protect_unsaved: bool = True
    """Make data that does not fit in the snapshots read-only."""

    @field_validator("read_only", mode="before", json_schema_input_type=list[str] | str)
    @classmethod
    def _inside(cls, given: Any, info: ValidationInfo) -> Any:
        """Make each path relative to the folder. A link stands for itself and for what it leads to."""
        names = [given] if isinstance(given, str | Path) else given
        if "path" not in info.data or not isinstance(names, list | tuple):
            return given
        found: list[str] = []
        for name in map(str, names):
            root = Path(os.path.abspath(info.data["path"]))
            places = [
                os.path.relpath(root / name, root),
                os.path.relpath((root / name).resolve(), root.resolve()),
            ]
            places = [place for place in places if Path(place).parts[:1] != ("..",)]
            if not places or not name.strip() or name.startswith("!"):
                raise ValueError(f"{name!r} is not a path in the workspace. Give one such as tests/")
            found += places
        return tuple(dict.fromkeys(found))

    def snapshots(self, folder: Path, store: Path) -> Snapshots:
        return Snapshots(folder, store, limit_gb=self.snapshot_gb)

    def protection(self, snapshots: Snapshots) -> Protection:
        return Protection(snapshots, self.read_only, self.protect_unsaved)


def _workspace(value: Any) -> Any:
    if isinstance(value, str) and not value.strip():
        raise ValueError('expected a folder; write "." for this one')
    return {"path": value} if isinstance(value, str | os.PathLike) else value


WorkspaceSetting = Annotated[
    WorkspaceOptions, BeforeValidator(_workspace, json_schema_input_type=str | WorkspaceOptions)
]


class Workspace:
    """The tools of a folder. It holds no thread's state, and touches no file until it is used."""

    def __init__(self, options: WorkspaceOptions, sandbox: Sandbox = "auto") -> None:
        self.options = options
        self.sandbox: Sandbox = sandbox
        self.tools: list[BaseTool] = [self._bash(), *self._file_tools()]

    def folder(self, thread: Thread) -> Path:
        return self._snapshots(thread.config).workspace

    def snapshots(self, thread: Thread) -> Snapshots:
        return self._snapshots(thread.config)

    def _snapshots(self, config: RunnableConfig) -> Snapshots:
        source = self.options.path.resolve()
        if not source.is_dir():
            raise SettingsError(f"The workspace {source} is not a folder. Create it, or correct `workspace`.")
        given = config.get("configurable", {})
        owner = given.get("run_id") if given.get("thread_id") is None else given["thread_id"]
        home = thread_home(None if owner is None else str(owner)) / fingerprint(str(source), 8)
        per_thread, folder = self.options.per_thread, source
        if per_thread or (per_thread is None and is_served(config)):
            folder = home.resolve() / "workspace"
            if not folder.is_dir():
                copy_workspace(source, folder)
        return self.options.snapshots(folder, (caller_in(config).home or home) / "snapshots")

    @contextmanager
    def _open(self, config: RunnableConfig) -> Generator[Snapshots]:
        """Give the calling thread's snapshots. Failures inside become results that the model can act on."""
        try:
            yield self._snapshots(config)
        except (SculptError, OSError, ValueError, ToolException) as error:
            raise ToolException(storable(str(error))) from error

    @contextmanager
    def _writing(self, config: RunnableConfig, path: str) -> Generator[Path]:
        with self._open(config) as snapshots, snapshots.agent_at_work(own_text=True):
            self.options.protection(snapshots).check(files.locate(snapshots.workspace, path, writing=True))
            yield snapshots.workspace

    def _run(
        self, command: str, timeout: _Timeout, network: _Network, config: RunnableConfig, stop: Event
    ) -> str:
        """Run a command and return its output. Raises `ToolException`, with the output, if it fails."""
        seconds = min(timeout, _MAX_SECONDS) if timeout and timeout > 0 else _DEFAULT_SECONDS
        if (thread := calling_thread.get(None)) and (left := thread.left().seconds) is not None:
            seconds = min(seconds, max(1, round(left)))
        passed = thread and thread.ledger.passed  # a tool that is used alone has no thread
        if network and not (passed and asks_for_network(self.sandbox)):
            raise ToolException("This command was not run: nobody has allowed it the network.")
        with self._open(config) as snapshots:
            around = self.options.protection(snapshots).around_command(self.sandbox, bool(network))
            with around as (sandbox, undone):
                done = run_command(command, snapshots.workspace, sandbox, seconds, stop, snapshots.pulse)
        if undone:
            ending = undone_text(undone)
        elif done.exit_code == 0:
            return done.output or "[no output]"
        elif done.interrupted:
            ending = INTERRUPTED
        elif done.exit_code is None:
            ending = f"timed out after {seconds:g} s"
        else:
            ending = f"exit {done.exit_code}"
        raise ToolException(f"{done.output.rstrip()}\n[{ending}]".lstrip("\n"))

    def _bash(self) -> BaseTool:
        def bash(
            command: str,
            timeout: _Timeout = _DEFAULT_SECONDS,
            network: _Network = False,
            *,
            config: RunnableConfig,
        ) -> str:
            """Run a command in a new shell in the workspace. Background jobs end with it."""
            return self._run(command, timeout, network, config, Event())

        async def abash(
            command: str,
            timeout: _Timeout = _DEFAULT_SECONDS,
            network: _Network = False,
            *,
            config: RunnableConfig,
        ) -> str:
            stop = Event()
            try:
                return await asyncio.to_thread(self._run, command, timeout, network, config, stop)
            finally:
                stop.set()  # a cancelled run takes its command with it

        # It has a timeout of its own, which also ends its processes. The harness's timeout could not.
        metadata: dict[str, object] = {"timeout": False}
        metadata |= {"effects": "workspace"} if is_sealed(self.sandbox) else {CONFINED: True}
        if may_ask := asks_for_network(self.sandbox):
            metadata[NEEDS_PASS] = _wants_network
        tool = _tool(bash, **metadata)
        if not may_ask:
            tool.args_schema = create_schema_from_function("bash", bash, filter_args=["network", "config"])
        if uses_bubblewrap(self.sandbox):
            tool.description += " Files in /tmp do too."
        tool.coroutine = abash
        return tool

    def _file_tools(self) -> list[BaseTool]:
        def read_file(
            path: str,
            start_line: int | _Null = None,
            end_line: int | _Null = None,
            encoding: str | _Null = None,
            *,
            config: RunnableConfig,
        ) -> str:
            """Read a text file, or a range of its lines (from 1, inclusive)."""
            with self._open(config) as snapshots:
                return storable(files.read(snapshots.workspace, path, start_line, end_line, encoding))

        def write_file(
            path: str, content: str, encoding: str | _Null = None, *, config: RunnableConfig
        ) -> str:
            """Create or overwrite a file."""
            with self._writing(config, path) as root:
                return storable(files.write(root, path, content, encoding, _seen_in_part(path)))

        def edit_file(
            path: str,
            old: str,
            new: str,
            replace_all: bool | _Null = False,
            encoding: str | _Null = None,
            *,
            config: RunnableConfig,
        ) -> str:
            """Replace exact text in a file. old must occur once, unless replace_all."""
            with self._writing(config, path) as root:
                return storable(files.edit(root, path, old, new, bool(replace_all), encoding))

        def list_files(path: str | _Null = ".", glob: str | _Null = None, *, config: RunnableConfig) -> str:
            """List files recursively, except ignored ones."""
            with self._open(config) as snapshots:
                return storable(search.list_files(snapshots.workspace, path or ".", glob))

        def search_files(
            pattern: str, path: str | _Null = ".", glob: str | _Null = None, *, config: RunnableConfig
        ) -> str:
            """Find lines that match a regex, as path:line:text."""
            with self._open(config) as snapshots:
                return storable(search.search_files(snapshots.workspace, pattern, path or ".", glob))

        return [
            _tool(read_file, effects="none"),
            _tool(write_file, effects="workspace"),
            _tool(edit_file, effects="workspace"),
            _tool(list_files, effects="none"),
            _tool(search_files, effects="none"),
        ]


def _wants_network(args: Mapping[str, Any]) -> bool:
    return bool(args.get("network"))


def _seen_in_part(path: str) -> str | None:
    """The text of the agent's context, if that has only a part of what a call read of this file."""
    messages = thread.messages if (thread := calling_thread.get(None)) else []
    found = groups(messages)
    in_part = [e.call for e in exchanges(found) if e.shortened or (e.file and e.file.ranged)]
    named = [*_arguments(in_part), *(call["subject"] for call in logged_calls(found) if call["hidden"])]
    name = re.compile(rf"(?<![\w.-]){re.escape(os.path.basename(path))}(?![\w.-])")
    if not any(map(name.search, named)):
        return None
    return "\n".join([*map(text_of, messages), *_arguments(call for m in messages for call in calls_of(m))])


def _arguments(calls: Iterable[ToolCall]) -> list[str]:
    return [str(value) for call in calls for value in call["args"].values()]


def _tool(function: Callable[..., str], **metadata: object) -> StructuredTool:
    return StructuredTool.from_function(
        function, metadata=metadata, handle_tool_error=True, handle_validation_error=_bad_arguments
    )


def _bad_arguments(error: ValidationError) -> str:
    faults = {str(fault["loc"][0]): fault["msg"] for fault in reversed(error.errors()) if fault["loc"]}
    return "Bad arguments. " + "; ".join(f"{name}: {fault}" for name, fault in faults.items())


def copy_workspace(source: Path, copy: Path) -> None:
    """Copy a workspace, whole or not at all, and only once however many workers ask."""
    ours = (*private_paths(source), Path(sys.prefix).resolve())

    def left_out(folder: str, names: list[str]) -> list[str]:
        def wanted(path: Path) -> bool:
            if path.is_dir():
                return path not in ours and path.name != ".langgraph_api"
            return (path.is_file() or path.is_symlink()) and not is_env_file(path.name) and path not in ours

        return [name for name in names if not wanted(Path(folder, name))]

    draft = copy.with_name("copying")
    try:
        copy.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with FileLock(copy.with_name("copying.lock")):
            if not copy.is_dir():
                shutil.rmtree(draft, ignore_errors=True)
                shutil.copytree(source, draft, symlinks=True, ignore=left_out)
                draft.rename(copy)
    except OSError as error:
        raise SculptError(f"The workspace {source} could not be copied to {copy}: {error}") from error
