"""The `http.app` of a server, which deletes a thread's files when a client deletes the thread."""

import asyncio
import re

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..checkpoints.running import running
from .deleting import delete_files

_BUSY = {"detail": "The thread is busy, so nothing was deleted. Cancel its run, or wait for it."}


async def _stays_busy(thread_id: str) -> bool:
    for _ in range(20):  # a run that was cancelled needs a moment to end
        if thread_id not in [busy for _, busy in running]:
            return False
        await asyncio.sleep(0.05)
    return True


def _deleting_files(app: ASGIApp) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        thread = scope.get("method") == "DELETE" and re.fullmatch(r"/threads/([^/]+)", scope["path"])
        if thread and await _stays_busy(thread[1]):  # its run would go on, and write the data back
            await JSONResponse(_BUSY, 409)(scope, receive, send)
            return

        async def answer(message: Message) -> None:
            # The server decides who may delete which thread.
            if thread and message["type"] == "http.response.start" and message["status"] in (200, 204):
                await asyncio.to_thread(delete_files, thread[1])
            await send(message)

        await app(scope, receive, answer)

    return serve


middleware = [Middleware(_deleting_files)]
app = Starlette(middleware=middleware)
