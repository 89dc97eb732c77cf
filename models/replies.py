"""Read how a reply ended, in each provider's words."""

from langchain_core.messages import AIMessage, BaseMessage

from ..core.messages import calls_of, media_of, text_of
from .errors import Fault

_REASON_KEYS = ("normalized_finish_reason", "finish_reason", "stop_reason", "stopReason", "done_reason")
_LENGTH = {
    *("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"),
    *("max_messages", "reasoning_deadline_exceeded", "steered", "server_timeout", "continuation"),
}
_REFUSAL = {
    *("refusal", "content_filter", "content_filtered", "guardrail_intervened", "safety"),
    *("recitation", "blocklist", "spii", "language", "model_armor", "escalation", "pup_limited_disabled"),
    *("prohibited_content", "image_safety", "image_prohibited_content", "image_recitation"),
}
_BROKEN = {
    *("error", "other", "abort", "insufficient_system_resource", "schema_enforcement_failed"),
    *("malformed_function_call", "malformed_response", "malformed_model_output", "malformed_tool_use"),
    *("unexpected_tool_call", "too_many_tool_calls", "missing_thought_signature", "image_other", "no_image"),
}
_PAUSED = {"pause_turn", "compaction"}


def was_cut_off(reply: BaseMessage) -> bool:
    """Whether it stopped at a limit of length or time. Its calls may then look whole and not be."""
    return bool(_reasons(reply) & _LENGTH)


def was_paused(reply: BaseMessage) -> bool:
    """Whether the provider goes on with the reply if it gets it back."""
    return bool(_reasons(reply) & _PAUSED)


def continued(paused: AIMessage, rest: AIMessage | None) -> AIMessage:
    """Both parts as one reply. With no `rest` it counts as cut off, and loses the calls with no result."""
    parts = [reply.content for reply in (paused, rest) if reply]
    blocks = [
        b for part in parts for b in ([{"type": "text", "text": part}] if isinstance(part, str) else part)
    ]
    if rest:
        return rest.model_copy(update={"content": blocks, "usage_metadata": paused.usage_metadata})
    while blocks and isinstance(blocks[-1], dict) and blocks[-1].get("type", "").endswith("tool_use"):
        blocks.pop()
    metadata = paused.response_metadata | dict.fromkeys(_REASON_KEYS) | {"stop_reason": "max_tokens"}
    return paused.model_copy(update={"content": blocks or "...", "response_metadata": metadata})


def fault_in(reply: AIMessage) -> Fault | None:
    """Why a reply that arrived is no answer."""
    reasons = _reasons(reply)
    blocks = [block for block in reply.content if isinstance(block, dict)]
    refusal = next(filter(None, (part.get("refusal") for part in [reply.additional_kwargs, *blocks])), None)
    blocked = (reply.response_metadata.get("prompt_feedback") or {}).get("block_reason")
    if refusal or blocked or reasons & _REFUSAL:
        return Fault("refusal", str(refusal or blocked or text_of(reply) or min(reasons & _REFUSAL)))
    if reasons & _BROKEN or reply.response_metadata.get("status") in ("failed", "cancelled"):
        return Fault("server", f"the reply ended in an error: {min(reasons & _BROKEN, default='failed')}")
    if text_of(reply).strip() or calls_of(reply) or media_of(reply) or reasons & _PAUSED:
        return None
    return Fault("length" if reasons & _LENGTH else "empty")


def _reasons(reply: BaseMessage) -> set[str]:
    metadata = reply.response_metadata
    reasons = [*map(metadata.get, _REASON_KEYS), (metadata.get("incomplete_details") or {}).get("reason")]
    return {reason.lower() for reason in reasons if isinstance(reason, str)}
