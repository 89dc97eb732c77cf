"""Read how a reply ended, in each provider's words."""

from langchain_core.messages import AIMessage, BaseMessage

from ..core.messages import calls_of, media_of, text_of
from .errors import Fault

_REASON_KEYS = ("normalized_finish_reason", "finish_reason", "stop_reason", "stopReason", "done_reason")
_LENGTH = {"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"}
_REFUSAL = {"refusal", "content_filter", "safety", "prohibited_content", "recitation", "guardrail_intervened"}


def was_cut_off(reply: BaseMessage) -> bool:
    """Whether it stopped at a length limit. Its calls may then look whole and not be."""
    return bool(_reasons(reply) & _LENGTH)


def fault_in(reply: AIMessage) -> Fault | None:
    """Why a reply that arrived is no answer."""
    reasons = _reasons(reply)
    blocks = [block for block in reply.content if isinstance(block, dict)]
    refusal = next(filter(None, (part.get("refusal") for part in [reply.additional_kwargs, *blocks])), None)
    blocked = (reply.response_metadata.get("prompt_feedback") or {}).get("block_reason")
    if refusal or blocked or reasons & _REFUSAL:
        return Fault("refusal", str(refusal or blocked or text_of(reply) or min(reasons & _REFUSAL)))
    if "error" in reasons or reply.response_metadata.get("status") == "failed":
        return Fault("server", "the reply ended in an error")
    if text_of(reply).strip() or calls_of(reply) or media_of(reply):
        return None
    return Fault("length" if reasons & _LENGTH else "empty")


def _reasons(reply: BaseMessage) -> set[str]:
    metadata = reply.response_metadata
    reasons = [*map(metadata.get, _REASON_KEYS), (metadata.get("incomplete_details") or {}).get("reason")]
    return {reason.lower() for reason in reasons if isinstance(reason, str)}
