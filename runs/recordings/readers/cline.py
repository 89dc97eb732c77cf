"""Cline and its forks write a call as XML in a reply, and its result as the user's text."""

import re

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage

from ....core.messages import media_of, text_of

_RESULT = re.compile(r"\[(\w+)(?: .*?)?\] Result:", re.DOTALL)
_TO_THE_USER = ("attempt_completion", "ask_followup_question", "plan_mode_respond")


def with_results(messages: list[BaseMessage]) -> list[BaseMessage]:
    found = messages[:1]
    for message in messages[1:]:
        last, text = found[-1], text_of(message) if isinstance(message, HumanMessage) else ""
        if isinstance(last, AIMessage) and (head := _RESULT.match(text)) and head[1] not in _TO_THE_USER:
            found[-1] = reply = last if last.tool_calls else _with_call(last, head[1])
            names = "|".join(re.escape(call["name"]) for call in reply.tool_calls)
            *first, final = re.split(rf"\n(?=\[(?:{names})[ \]])", text) if reply.tool_calls[1:] else [text]
            contents = [*first, [final, *media_of(message)] if media_of(message) else final]
            found += [ToolMessage(content, tool_call_id="") for content in contents]
        elif isinstance(last, ToolMessage) and text.startswith("<environment_details>"):
            found[-1] = last.model_copy(update={"content": [f"{text_of(last)}\n{text}", *media_of(last)]})
        else:
            found.append(message)
    return found


def _with_call(reply: AIMessage, name: str) -> AIMessage:
    said, _, written = text_of(reply).partition(f"<{name}>")
    args = {key: value.strip("\n") for key, value in re.findall(r"(?s)<(\w+)>(.*?)</\1>", written)}
    return reply.model_copy(update={"content": said, "tool_calls": [ToolCall(name=name, args=args, id="")]})
