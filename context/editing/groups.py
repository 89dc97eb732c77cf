"""Where a context may be cut. Every edit asks here, so calls keep their results and users their words."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage

from ...core.messages import calls_of, from_user, tag_of, tagged, turn_of

Group = list[BaseMessage]
"""A reply with the results of its calls, or any other message alone."""

INTERRUPTED = (
    "This call was interrupted and gave no result. It may have run in part: check before repeating it."
)


def groups(messages: Sequence[BaseMessage]) -> list[Group]:
    found: list[Group] = []
    for message in messages:
        if found and isinstance(message, ToolMessage):
            found[-1].append(message)
        else:
            found.append([message])
    return found


def latest_turn(messages: Sequence[BaseMessage]) -> Group:
    """The last reply with the results of its calls. Empty if there is no reply."""
    for start in reversed(range(len(messages))):
        if isinstance(messages[start], AIMessage):
            return groups(messages[start:])[0]
    return []


def paired(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The messages with each call followed by one result, in the calls' order, and no other result."""
    others: list[BaseMessage] = []
    callers: dict[str | None, int] = {}
    results: dict[int, dict[str | None, ToolMessage]] = {}
    for message in messages:
        if not isinstance(message, ToolMessage):
            for call in calls_of(message):
                callers[call["id"]], results[len(others)] = len(others), {}
            others.append(message)
        elif message.tool_call_id in callers:
            results[callers[message.tool_call_id]][message.tool_call_id] = message

    repaired: list[BaseMessage] = []
    for index, message in enumerate(others):
        repaired.append(message)
        if index in results:
            repaired += _one_result_each(message, results[index])
    return repaired


def _one_result_each(reply: BaseMessage, results: Mapping[str | None, ToolMessage]) -> Iterator[ToolMessage]:
    for call_id, name in {call["id"]: call["name"] for call in calls_of(reply)}.items():
        result = results.get(call_id)
        if result is None:
            result = ToolMessage(INTERRUPTED, tool_call_id=call_id or "", name=name, status="error")
        yield result if "turn" in tag_of(result) else tagged(result, turn=turn_of(reply))


def pin(message: BaseMessage) -> BaseMessage:
    """A copy of the message that every strategy and verdict keeps word for word."""
    return tagged(message, pinned=True)


def protected_ids(messages: Sequence[BaseMessage]) -> set[str | None]:
    """The task, the latest user message, system messages, pins and the list of what cannot be undone."""
    users = [message for message in messages if from_user(message)]
    ids = {message.id for message in users[:1] + users[-1:]}
    for group in groups(messages):
        if any(_always_kept(message) for message in group):
            ids.update(message.id for message in group)
    return ids


def _always_kept(message: BaseMessage) -> bool:
    tag = tag_of(message)
    return bool(tag.get("pinned")) or tag.get("note") == "effects" or isinstance(message, SystemMessage)


def removable_ids(messages: Sequence[BaseMessage], wanted: Collection[str | None]) -> set[str | None]:
    """Of the wanted messages, those that may go: whole groups that hold nothing protected."""
    free = set(wanted) - protected_ids(messages)
    going = [group for group in groups(messages) if all(message.id in free for message in group)]
    ids = {message.id for group in going for message in group}

    # Anthropic wants the replies to the latest user message to begin with their signed thinking.
    start = max((index for index, message in enumerate(messages) if from_user(message)), default=0)
    opener, *later = [g for g in groups(messages[start:]) if isinstance(g[0], AIMessage)] or [[]]
    if opener and _thinks(opener[0]):
        first_kept = next((group[0] for group in later if group[0].id not in ids), None)
        if first_kept and not _thinks(first_kept):
            ids -= {message.id for message in opener}
    return ids


def _thinks(reply: BaseMessage) -> bool:
    blocks = [] if isinstance(reply.content, str) else reply.content
    return any(isinstance(b, dict) and b.get("type") in ("thinking", "redacted_thinking") for b in blocks)


def runs(messages: Sequence[BaseMessage], ids: Collection[str | None]) -> list[list[BaseMessage]]:
    """The unbroken stretches of the messages that have these ids."""
    found: list[list[BaseMessage]] = [[]]
    for message in messages:
        if message.id in ids:
            found[-1].append(message)
        elif found[-1]:
            found.append([])
    return [run for run in found if run]


def span(messages: Sequence[BaseMessage]) -> tuple[int, int]:
    """The first and the last turn that the messages belong to or stand for."""
    return min(map(turn_of, messages)), max(tag_of(m).get("until", turn_of(m)) for m in messages)


def span_text(messages: Sequence[BaseMessage]) -> str:
    first, last = span(messages)
    return f"turn {first}" if first == last else f"turns {first}-{last}"
