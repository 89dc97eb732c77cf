"""The last resort, which needs no model: whatever the strategies did, the request fits."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage

from ..core.errors import SculptError
from ..core.messages import call_text, calls_of, from_user, media_of, tag_of, text_of
from ..core.tokens import message_tokens, text_tokens, total_tokens
from .editing.draft import MARKER_TOKENS, Draft
from .editing.groups import groups
from .editing.previews import ends
from .policy.working_set import WorkingSet
from .reducers import reduce

_FILL = 0.6  # of the free room, so that the next few turns need no cut and stay cached
_ROOM_TO_WORK = 500


def fit(draft: Draft, capacity: int) -> None:
    """Shrink the context to this estimate if it can be done, the least precious first."""
    if draft.estimate <= capacity:
        return
    _preview_protected(draft, capacity)
    if draft.estimate <= capacity:
        return
    free = capacity - _protected_tokens(draft)
    if total_tokens(_newest(draft)) > free * 0.9 - 2 * MARKER_TOKENS:
        _share(draft, _newest(draft), int(free * _FILL))
    for target in (capacity - int(free * (1 - _FILL)), 0):  # signed thinking may hold the oldest in place
        if draft.estimate > capacity:
            _remove_oldest(draft, target)
    if draft.estimate > capacity:
        draft.remove(draft.messages)


def check_fits(draft: Draft, extra: int) -> None:
    """Raise if the request cannot fit.

    Where the estimate and the provider's correction of it disagree, the provider may judge.
    """
    frame, gauge = draft.frame, draft.gauge
    if min(gauge.overhead + draft.estimate, draft.tokens) + extra > gauge.window:
        raise SculptError(
            f"The request cannot fit {frame.model.name}'s window of {gauge.window:,} tokens. The system "
            f"prompt takes {frame.system_tokens:,}, the tools {frame.tool_tokens:,}, and the pins and the "
            f"user's messages {draft.estimate:,}. Shorten the prompt, use fewer tools or pins, or raise "
            "`window`."
        )


def _protected_tokens(draft: Draft) -> int:
    return total_tokens(filter(draft.protects, draft.messages))


def _newest(draft: Draft) -> list[BaseMessage]:
    """What the model has yet to read."""
    found = groups(draft.messages)
    start = max((i for i, group in enumerate(found) if isinstance(group[0], AIMessage)), default=0)
    return [message for group in found[start:] for message in group if not draft.protects(message)]


def _preview_protected(draft: Draft, capacity: int) -> None:
    for message in draft.messages:
        too_large = capacity > 0 and message_tokens(message) > max(capacity, _ROOM_TO_WORK)
        if too_large and draft.protects(message) and not isinstance(message, SystemMessage):
            _cap(draft, message, capacity // 3)
    # The task and the latest message may each fit, and still leave no room together.
    users = [m for m in draft.messages if from_user(m) and draft.protects(m) and not tag_of(m).get("pinned")]
    users = [message for message in users if message_tokens(message) > _ROOM_TO_WORK]
    needed = min(_ROOM_TO_WORK, draft.estimate - _protected_tokens(draft))
    free = capacity - _protected_tokens(draft)
    largest = sorted(users, key=message_tokens)[-1:]
    users = largest if free + total_tokens(largest) > capacity // 4 else users
    if free < needed and free + total_tokens(users) > 2 * MARKER_TOKENS:
        _share(draft, users, int((free + total_tokens(users)) * _FILL))


def _share(draft: Draft, messages: Sequence[BaseMessage], budget: int) -> None:
    """Give every block the same greatest size, the largest at which all of them fit the budget."""
    arguments = [value for m in messages for call in calls_of(m) for value in call["args"].values()]
    sizes = [text_tokens(str(value)) for value in arguments] + list(map(_content_tokens, messages))
    cap = fair_share(sizes, budget - (total_tokens(messages) - sum(sizes)))
    for message in messages:
        _cap(draft, message, max(0, cap - MARKER_TOKENS))


def fair_share(sizes: Sequence[int], budget: int) -> int:
    """The largest cap under which the sizes add up to the budget at most."""
    for index, size in enumerate(sorted(sizes)):
        if size > (share := budget // (len(sizes) - index)):
            return max(0, share)
        budget -= size
    return max(sizes, default=0)


def _content_tokens(message: BaseMessage) -> int:
    return text_tokens(text_of(message)) if isinstance(message, AIMessage) else message_tokens(message)


def _cap(draft: Draft, message: BaseMessage, tokens: int) -> None:
    if _content_tokens(message) > tokens + MARKER_TOKENS:
        text = text_of(message)
        if media_of(message) and text_tokens(text) <= tokens:
            draft.cut(message, text)
        elif isinstance(message, ToolMessage) and "form" not in tag_of(message):
            draft.cut(message, reduce(text, tokens, _question(draft.messages, message)))
        else:
            draft.cut(message, *ends(text, tokens))
    current = next((m for m in draft.messages if m.id == message.id), None)
    if isinstance(current, AIMessage):
        draft.cut_arguments(current, tokens)


def _question(messages: Sequence[BaseMessage], result: ToolMessage) -> str:
    asked = [text_of(message) for message in messages if from_user(message)][-1:]
    calls = [call_text(call) for m in messages for call in calls_of(m) if call["id"] == result.tool_call_id]
    return "\n".join(asked + calls)


def _remove_oldest(draft: Draft, target: int) -> None:
    newest = {message.id for message in _newest(draft)}
    old = [g for g in groups(draft.messages) if g[0].id not in newest and not draft.protects(g[0])]
    # A summary says the most for its size, so only what steers the work outlasts it.
    working = WorkingSet(draft)
    steering = working.ids(working.guidance)
    old.sort(key=lambda group: (group[0].id in steering, tag_of(group[0]).get("note") == "summary"))
    excess, going = draft.estimate - target + MARKER_TOKENS, list[BaseMessage]()
    for group in old:
        if excess <= 0:
            break
        going += group
        excess -= total_tokens(group)
    draft.remove(going)
