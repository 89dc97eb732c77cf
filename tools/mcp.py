"""The tools of an MCP server.

Each server has one session, on an event loop in a thread of its own. So it keeps its state from call to
call, and serves `invoke` and `ainvoke` alike, whatever loop the graph was built or is run in.
"""

import asyncio
import atexit
import os
import shlex
import tempfile
import threading
import weakref
from collections.abc import AsyncGenerator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from langchain_core.tools import BaseTool, StructuredTool
from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from ..core.config.values import Location, Options, Seconds
from ..core.errors import SettingsError
from ..core.secrets import VARIABLE, is_secret_name, redact, remember_secret, without_logins

_LAST_WORDS = 600
_GRACE = 6
# A file's 8080 or true is read as the text that was written.
_Text = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean"]})]


class Server(Options):
    """An MCP server: a `command` to start, or a `url`. `${NAME}` stands for an environment variable."""

    command: str | None = None
    args: Sequence[_Text] = ()
    env: Mapping[str, _Text] = {}
    """The command gets these, and of your own environment only HOME, LOGNAME, PATH, SHELL, TERM and USER."""
    cwd: Location = Field(Path(), validate_default=True)
    """Where the command runs. Default: beside the settings file."""
    url: str | None = None
    headers: Mapping[str, _Text] = {}
    transport: Literal["stdio", "http", "streamable_http", "sse"] | None = None
    """Needed only for `sse`, the older way to reach a `url`."""
    start_timeout: Seconds = 60

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either a command or a url")
        if self.url and not self.url.startswith(("http://", "https://", "${")):
            raise ValueError("the url must start with http:// or https://")
        if misplaced := [
            key for key in (("args", "env") if self.url else ("headers",)) if getattr(self, key)
        ]:
            raise ValueError(f"a server with a {'url' if self.url else 'command'} takes no {misplaced[0]}")
        return self

    @property
    def label(self) -> str:
        return without_logins(self.url).partition("?")[0] if self.url else repr(self.command)


def _server(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if "://" in value.strip().partition(" ")[0]:
        return {"url": value.strip()}
    command, *args = shlex.split(value) or [""]
    return {"command": command, "args": args}


ServerSetting = Annotated[Server, BeforeValidator(_server, json_schema_input_type=str | Server)]


def mcp_tools(server: Server) -> list[BaseTool]:
    """Starts the server. It is stopped once nothing refers to its tools, or at exit."""
    if not find_spec("langchain_mcp_adapters"):
        raise SettingsError('tools: an MCP server needs a package: pip install "context-sculpting[mcp]"')
    link = _Link(server)
    return [link.lasting(tool) for tool in link.session().tools.values()]


class _Link:
    """Outlasts a session: a server that has died is started again for the next call."""

    def __init__(self, server: Server) -> None:
        self._server, self._lock = server, threading.Lock()
        self._session: _Session | None = None

    def session(self) -> "_Session":
        with self._lock:
            if self._session is None or not self._session.worker.is_alive():
                self._session = _Session(self._server)
                weakref.finalize(self, self._session.stop)
            return self._session

    def lasting(self, tool: StructuredTool) -> BaseTool:
        name, hints = tool.name, tool.metadata or {}

        async def call(**arguments: Any) -> Any:
            return await (await asyncio.to_thread(self.session)).call(name, arguments)

        # The protocol presumes any tool destructive, so only a server that says so is believed.
        grave = "irreversible" if hints.get("destructiveHint") else "unknown"
        metadata = {**hints, "effects": "none" if hints.get("readOnlyHint") else grave}
        return tool.model_copy(update={"coroutine": call, "metadata": metadata})


class _Session:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._started: Future[dict[str, StructuredTool]] = Future()
        self._loop, self._stopping = asyncio.new_event_loop(), asyncio.Event()
        self.worker = threading.Thread(target=self._run, name="mcp", daemon=True)
        self.worker.start()
        atexit.register(self._shut_down)
        try:
            self.tools = self._started.result()
        except BaseException:
            self._shut_down()
            raise

    def stop(self) -> None:
        with suppress(RuntimeError):  # the loop is closed already
            self._loop.call_soon_threadsafe(self._stopping.set)

    def _shut_down(self) -> None:
        self.stop()
        self.worker.join(_GRACE)

    async def call(self, name: str, arguments: Mapping[str, Any]) -> Any:
        from anyio import BrokenResourceError, ClosedResourceError
        from mcp import McpError

        run: Any = self.tools[name].coroutine
        outcome = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(run(**arguments), self._loop))
        try:
            await asyncio.wait([outcome])
            if not outcome.cancelled():  # as it is when the session ends
                return outcome.result()
        except McpError as error:
            if error.error.message not in ("Connection closed", "Session terminated"):
                raise
        except (BrokenResourceError, ClosedResourceError):
            pass
        finally:
            outcome.cancel()
        await asyncio.to_thread(self._shut_down)
        raise ConnectionError("The tool's server stopped. The next call starts it again, without its state.")

    def _run(self) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._serve())
        finally:
            atexit.unregister(self._shut_down)

    async def _serve(self) -> None:
        server = self._server
        with tempfile.TemporaryFile("a+", errors="replace") as log:
            try:
                from langchain_mcp_adapters.tools import load_mcp_tools

                async with _connected(server, log) as session:
                    async with asyncio.timeout(server.start_timeout):
                        await session.initialize()
                        tools: list[Any] = await load_mcp_tools(session)
                    self._started.set_result({tool.name: tool for tool in tools})
                    await self._stopping.wait()
            except BaseException as error:
                if not self._started.done():
                    log.seek(0)
                    self._started.set_exception(_not_started(server, error, log.read()))


@asynccontextmanager
async def _connected(server: Server, log: Any) -> AsyncGenerator[Any]:
    from langchain_mcp_adapters.sessions import create_session
    from mcp import ClientSession, StdioServerParameters, stdio_client

    if server.command:
        command, *args = map(_expanded, [server.command, *server.args])
        start = StdioServerParameters(command=command, args=args, env=_values(server.env), cwd=server.cwd)
        # The adapter's own session would pour the server's log into the user's terminal.
        async with stdio_client(start, log) as streams, ClientSession(*streams) as session:
            yield session
    else:
        transport = "sse" if server.transport == "sse" else "http"
        url, headers = _expanded(server.url or ""), _values(server.headers)
        connection: Any = {"transport": transport, "url": url, "headers": headers}
        async with create_session(connection) as session:
            yield session


def _values(written: Mapping[str, str]) -> dict[str, str]:
    values = {name: _expanded(value) for name, value in written.items()}
    for name, value in values.items():
        if is_secret_name(name) or name.lower() == "authorization":
            remember_secret(value.removeprefix("Bearer "))
    return values


def _expanded(text: str) -> str:
    if missing := [name for name in VARIABLE.findall(text) if name not in os.environ]:
        raise SettingsError(f"Set {missing[0]} in the environment or in .env")
    return VARIABLE.sub(lambda match: os.environ[match[1]], text)


def _not_started(server: Server, error: BaseException, log: str) -> SettingsError:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        cause = f"It gave no answer in {server.start_timeout:g} seconds: check it, or raise start_timeout"
    elif isinstance(error, FileNotFoundError):
        cause = f"There is no {error.filename}: check its command and cwd"
    else:
        cause = str(error).partition("\n")[0].partition(" for url")[0] or type(error).__name__
    ending = f" Its log ends:\n{redact(log).strip()[-_LAST_WORDS:]}" if log.strip() else ""
    return SettingsError(redact(f"tools: the MCP server {server.label} did not start. {cause}.{ending}"))
