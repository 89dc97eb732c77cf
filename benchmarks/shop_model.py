"""The shop's small model, which is slow: it serves one request at a time, and its replies are kept."""

import ast
import hashlib
import json
import re
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_openai import ChatOpenAI

_WRITTEN_CALL = re.compile(r"""\{["']name["']: ?["']\w+["'], ?["']arguments["']: ?\{[^{}]*\}\}""")
_SERVER = threading.Lock()


class Remembering(ChatOpenAI):
    folder: Path

    def _generate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        said = [
            (m.type, m.text, [(c["name"], c["args"]) for c in getattr(m, "tool_calls", [])]) for m in messages
        ]
        request = [self.model_name, said, options.get("tools")]
        if form := options.get("response_format"):
            request.append(form)
        key = hashlib.sha256(json.dumps(request).encode()).hexdigest()
        if not (path := self.folder / f"{key[:16]}.json").exists():
            with _SERVER:
                if not path.exists():  # another play may have asked the same meanwhile
                    made = super()._generate(messages, *args, **options).generations[0]
                    message = made.message.model_copy(update={"response_metadata": made.generation_info})
                    (draft := path.with_suffix(f".{threading.get_ident()}")).write_text(
                        message.model_dump_json(), "utf-8"
                    )
                    draft.replace(path)
        reply = AIMessage.model_validate_json(path.read_text("utf-8"))
        reply = reply if form else with_written_calls(reply, key[:8])
        return ChatResult(generations=[ChatGeneration(message=reply)])


def with_written_calls(reply: AIMessage, key: str) -> AIMessage:
    """This model often leaves out the tags that Ollama needs. The study is of what it decides to do."""
    calls = []
    for number, written in enumerate(_WRITTEN_CALL.findall(reply.text)):
        with suppress(ValueError, SyntaxError):
            call = ast.literal_eval(written)
            calls.append({"name": call["name"], "args": call["arguments"], "id": f"call_{key}_{number}"})
    if reply.tool_calls or not calls:
        return reply
    return AIMessage("", tool_calls=calls, usage_metadata=reply.usage_metadata)
