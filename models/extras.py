"""Fields that a request to OpenAI gets unless the user set them: a cache key, and a reviewer's effort."""

import re
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableConfig

from ..core.thread import caller_in, fingerprint
from .providers import api_of, gpt_version, name_of, request_fields

REVIEW_EFFORT = "low"

# Reasoning is refused beside the sampling options, and would use up a limit that was set without it.
_AGAINST_EFFORT = (
    *("reasoning_effort", "reasoning", "temperature", "top_p", "logprobs"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens"),
)


class Extras:
    def __init__(self, chat: BaseChatModel) -> None:
        self._api, name = api_of(chat), name_of(chat)
        given = {key for key, value in {**vars(chat), **request_fields(chat)}.items() if value is not None}
        self._wanted: set[str] = set()
        if self._api not in ("chat", "responses"):
            return
        if re.match(r"gpt-\d|o\d", name) and "prompt_cache_key" not in given:
            self._wanted.add("prompt_cache_key")
        # These do no reasoning unless they are asked to. Earlier and later ones do.
        silent = (5, 1) <= gpt_version(name) <= (5, 4) and not re.search("chat|pro|codex", name)
        if silent and given.isdisjoint(_AGAINST_EFFORT):
            self._wanted.add("reasoning_effort")

    def fields(self, config: RunnableConfig, role: str, has_tools: bool) -> dict[str, Any]:
        thread = config.get("configurable", {}).get("thread_id")
        fields = {"prompt_cache_key": fingerprint(repr((thread, caller_in(config).agent, role)))}
        # Chat Completions refuses reasoning together with tools.
        if role in ("outer", "advisor") and not (has_tools and self._api == "chat"):
            fields["reasoning_effort"] = REVIEW_EFFORT
        return {key: value for key, value in fields.items() if key in self._wanted}

    def learn(self, complaint: str) -> bool:
        """Stop sending the fields that the server, perhaps a gateway, refused. Returns whether it did."""
        refused = {key for key in self._wanted if re.search(key.replace("_", "."), complaint)}
        self._wanted -= refused
        return bool(refused)
