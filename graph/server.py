"""The `http.app` of a server, which deletes a thread's files when a client deletes the thread."""

import asyncio
import re

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .deleting import delete_files


def _deleting_files(app: ASGIApp) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        thread = scope.get("method") == "DELETE" and re.fullmatch(r"/threads/([^/]+)", scope["path"])

        async def answer(message: Message) -> None:
            # The server decides who may delete which thread.
            if thread and message["type"] == "http.response.start" and message["status"] in (200, 204):
                await asyncio.to_thread(delete_files, thread[1])
            await send(message)

        await app(scope, receive, answer)

    return serve


middleware = [Middleware(_deleting_files)]
app = Starlette(middleware=middleware)
