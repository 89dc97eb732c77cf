"""Ask llama-server or Ollama for its window, and notice when Ollama cuts a prompt in silence."""

import json
import urllib.request
from http.client import HTTPException
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from pydantic import SecretStr

from .providers import dialect_of, first_set, is_local, name_of, url_of

_QUICK, _LOADING = 5, 300  # seconds
_SMALLEST_WINDOW = 2048


def served_window(chat: BaseChatModel) -> int | None:
    """Ask the server for its window, and wait. None if it is down, or neither of the two kinds."""
    if size := first_set(chat, "num_ctx"):
        return size
    if size := _fetch(chat, "/props").get("default_generation_settings", {}).get("n_ctx"):
        return size
    running = _fetch(chat, "/api/ps")
    if "models" in running and not _context_length(chat, running):
        # Ollama settles the window as it loads the model, which a request with no prompt makes it do.
        _fetch(chat, "/api/generate", {"model": name_of(chat), "stream": False})
        running = _fetch(chat, "/api/ps")
    return _context_length(chat, running)


def is_from_ollama(reply: AIMessage) -> bool:
    metadata = reply.response_metadata
    return metadata.get("system_fingerprint") == "fp_ollama" or metadata.get("model_provider") == "ollama"


def was_cut_by_ollama(reported: int, expected: float, window: int | None) -> bool:
    """Whether Ollama read only a part of the prompt.

    It drops old messages until the rest fits, and then cuts what is left to the window.
    """
    much_is_missing = 0 < reported < expected * 0.6
    if window is None:
        return much_is_missing and expected > _SMALLEST_WINDOW
    return reported >= window or expected > window or (much_is_missing and expected > window / 2)


def _context_length(chat: BaseChatModel, running: dict[str, Any]) -> int | None:
    names = (name_of(chat).lower(), f"{name_of(chat)}:latest".lower())
    loaded = (model for model in running.get("models") or [] if model.get("name", "").lower() in names)
    return next((model.get("context_length") for model in loaded), None)


def _fetch(chat: BaseChatModel, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
    url = url_of(chat)
    if url is None or dialect_of(chat) not in ("openai", "ollama") or "api.openai.com" in url:
        return {}
    try:
        data = json.dumps(body).encode() if body else None
        request = urllib.request.Request(url.rstrip("/").removesuffix("/v1") + path, data)
        if isinstance(key := getattr(chat, "openai_api_key", None), SecretStr):
            request.add_unredirected_header("Authorization", f"Bearer {key.get_secret_value()}")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({} if is_local(url) else None))
        with opener.open(request, timeout=_LOADING if body else _QUICK) as response:
            answer = json.load(response)
    except (OSError, ValueError, HTTPException):
        return {}
    return answer if isinstance(answer, dict) else {}
