"""A real MCP server for tests: over stdio, or over HTTP on the listening socket whose descriptor is given."""

import os
import sys

import anyio
import uvicorn
from mcp.types import ToolAnnotations

try:
    from mcp.server.mcpserver import Context, MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
except ImportError:  # before version 2 of the SDK
    from mcp.server.fastmcp import Context
    from mcp.server.fastmcp import FastMCP as MCPServer
    from mcp.server.fastmcp.exceptions import ToolError

server = MCPServer("notes")
notes = []


@server.tool(annotations=ToolAnnotations(readOnlyHint=True))
def read_notes() -> str:
    """List the notes."""
    return ", ".join(notes) or "None."


@server.tool()
def add_note(text: str) -> str:
    """Add a note."""
    notes.append(text)
    return f"{len(notes)} notes."


@server.tool(annotations=ToolAnnotations(destructiveHint=True))
def burn_notes() -> str:
    """Destroy the notes."""
    notes.clear()
    return "Burnt."


@server.tool(name="server.about")
def about(context: Context) -> str:
    """Say how the server was started or called."""
    request = context.request_context.request
    return repr(dict(request.headers) if request else {"pid": os.getpid(), "cwd": os.getcwd(), **os.environ})


@server.tool()
async def fail(how: str) -> str:
    """Go wrong."""
    if how == "exit":
        os._exit(1)
    if how == "hang":
        await anyio.sleep(60)
    raise ToolError("No such note.")


@server.tool()
async def wait(seconds: float) -> str:
    """Take a while."""
    await anyio.sleep(seconds)
    return "Waited."


@server.tool()
def count(to: int) -> list[int]:
    """Give data, which the SDK sends both as text and as structured content."""
    return list(range(to))


@server.tool()
def weather() -> dict[str, float]:
    """Give an object."""
    return {"degrees": 21.5, "wind": 3.0}


if __name__ == "__main__":
    if sys.argv[1:]:
        app = server.sse_app() if sys.argv[1] == "sse" else server.streamable_http_app()
        uvicorn.run(app, fd=int(sys.argv[2]), log_level="error")
    else:
        server.run()
