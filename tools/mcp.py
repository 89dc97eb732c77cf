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
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from langchain_core.tools import BaseTool
from pydantic import BaseModel, BeforeValidator, Field, ValidationError, WithJsonSchema, model_validator

from ..core.config.values import Location, Options, Seconds
from ..core.errors import SettingsError
from ..core.io import run_on_new_loop
from ..core.secrets import VARIABLE, is_secret_name, redact, remember_secret, without_logins
from .arguments import with_numbers
from .mcp_content import tool_output

_LOG_END = 600  # characters
_GRACE_SECONDS = 6
_HINTS = ("title", "readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")
_NO_LIMIT: Any = None  # the SDK's own would end the whole session. Each call has `tool_timeout`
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
        for key in ("args", "env") if self.url else ("headers",):
            if getattr(self, key):
                raise ValueError(f"a server with a {'url' if self.url else 'command'} takes no {key}")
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
    """Start the server and return its tools. It is stopped once nothing refers to them, or at exit."""
    if not find_spec("mcp"):
        raise SettingsError('tools: an MCP server needs a package: pip install "context-sculpting[mcp]"')
    link = _Link(server)
    return [_tool(link, tool) for tool in link.session().tools]


class _Link:
    """The connection to a server. If the server has died, it is started again for the next call."""

    def __init__(self, server: Server) -> None:
        self._server, self._lock = server, threading.Lock()
        self._session: _Session | None = None

    def session(self) -> "_Session":
        with self._lock:
            if self._session is None or not self._session.worker.is_alive():
                self._session = _Session(self._server)
                weakref.finalize(self, self._session.stop)
            return self._session


class _Tool(BaseTool):
    """One tool of a server. A `StructuredTool` would drop arguments named `config` and `run_manager`."""

    link: _Link = Field(exclude=True)
    served_name: str
    """The server's name for it. The model may know it by another."""

    def _run(self, /, **arguments: Any) -> Any:
        return run_on_new_loop(self._arun(**arguments))

    async def _arun(self, /, **arguments: Any) -> Any:
        session = await asyncio.to_thread(self.link.session)
        return tool_output(await session.call(self.served_name, with_numbers(arguments, self.args_schema)))


def _tool(link: _Link, listed: Mapping[str, Any]) -> BaseTool:
    # Other keys could pass for our own, such as `effects` or `timeout`.
    metadata = {key: value for key, value in listed.get("annotations", {}).items() if key in _HINTS}
    return _Tool(
        link=link,
        served_name=listed["name"],
        name=listed["name"],
        description=listed.get("description", ""),
        args_schema={"properties": {}, **listed["inputSchema"]},
        response_format="content_and_artifact",
        metadata=metadata | ({"_meta": listed["_meta"]} if "_meta" in listed else {}),
        handle_tool_error=True,
    )


class _Session:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._started: Future[tuple[Any, list[dict[str, Any]]]] = Future()
        self._loop, self._stopping = asyncio.new_event_loop(), asyncio.Event()
        self.worker = threading.Thread(target=self._run, name="mcp", daemon=True)
        self.worker.start()
        atexit.register(self._shut_down)
        try:
            self._client, self.tools = self._started.result()
        except BaseException:
            self._shut_down()
            raise

    def stop(self) -> None:
        with suppress(RuntimeError):  # the loop is closed already
            self._loop.call_soon_threadsafe(self._stopping.set)

    def _shut_down(self) -> None:
        self.stop()
        self.worker.join(_GRACE_SECONDS)

    async def call(self, name: str, arguments: Mapping[str, Any]) -> Any:
        from anyio import BrokenResourceError, ClosedResourceError

        calling = self._client.call_tool(name, dict(arguments))
        outcome = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(calling, self._loop))
        try:
            await asyncio.wait([outcome])
            if not outcome.cancelled():  # as it is when the session ends
                return _as_json(outcome.result())
        except (BrokenResourceError, ClosedResourceError):
            pass
        except (ValidationError, RuntimeError) as error:  # the first would be blamed on the arguments
            raise ValueError(f"The call may have taken effect, but its result is invalid: {error}") from None
        except Exception as error:  # the SDK's versions differ in its class
            if str(error) not in ("Connection closed", "Session terminated"):
                raise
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
                async with _connected(server, log) as session:
                    async with asyncio.timeout(server.start_timeout):
                        await _greet(session)
                        tools = await _listed(session)
                    self._started.set_result((session, tools))
                    await self._stopping.wait()
            except BaseException as error:
                if not self._started.done():
                    log.seek(0)
                    self._started.set_exception(_not_started(server, error, log.read()))


@asynccontextmanager
async def _connected(server: Server, log: Any) -> AsyncGenerator[Any]:
    from mcp import ClientSession, StdioServerParameters, stdio_client
    from mcp.client import sse, streamable_http

    async with AsyncExitStack() as stack:
        url, headers = _expanded(server.url or ""), _values(server.headers)
        if server.command:
            command, *args = map(_expanded, [server.command, *server.args])
            start = StdioServerParameters(command=command, args=args, env=_values(server.env), cwd=server.cwd)
            start.encoding_error_handler = "replace"  # else one stray byte ends the session
            transport: Any = stdio_client(start, log)
        elif server.transport == "sse":
            transport = sse.sse_client(url, headers, sse_read_timeout=_NO_LIMIT)
        else:
            # The SDK's versions take clients of different packages, so it makes its own.
            client = await stack.enter_async_context(vars(streamable_http)["create_mcp_http_client"](headers))
            client.timeout.read = _NO_LIMIT
            transport = streamable_http.streamable_http_client(url, http_client=client)
        read, write, *_ = await stack.enter_async_context(transport)
        yield await stack.enter_async_context(ClientSession(read, write))


async def _greet(session: Any) -> None:
    """Try the older handshake first, as some servers exit on any other first request."""
    try:
        await session.initialize()
    except Exception:
        if not hasattr(session, "discover"):  # before version 2 of the SDK
            raise
        await session.discover()


async def _listed(session: Any) -> list[dict[str, Any]]:
    from mcp.types import PaginatedRequestParams

    page = _as_json(await session.list_tools())
    tools = page["tools"]
    while cursor := page.get("nextCursor"):
        page = _as_json(await session.list_tools(params=PaginatedRequestParams(cursor=cursor)))
        tools += page["tools"]
    return tools


def _as_json(answer: BaseModel) -> dict[str, Any]:
    """An answer with the protocol's own field names. The SDK renamed its attributes in version 2."""
    return answer.model_dump(mode="json", by_alias=True, exclude_none=True)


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
    elif "protocol version" in str(error).lower():
        cause = f"{error}. A newer SDK may speak it: pip install --upgrade mcp"
    else:
        cause = str(error).partition("\n")[0].partition(" for url")[0] or type(error).__name__
    ending = f" Its log ends:\n{redact(log).strip()[-_LOG_END:]}" if log.strip() else ""
    return SettingsError(redact(f"tools: the MCP server {server.label} did not start. {cause}.{ending}"))
