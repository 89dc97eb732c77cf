"""Build a chat model, and set its client up so that each attempt is one request that ends."""

import math
import os
import re
from collections.abc import Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr, ValidationError

from ..core.errors import SettingsError
from ..core.internals import forget_clients, with_streamed_usage
from ..core.secrets import is_credential, is_secret_name, redact, remember_secret
from .options import ModelSpec, chats_in
from .payloads import with_whole_payload
from .providers import (
    PROVIDERS,
    api_of,
    dialect_of,
    gpt_version,
    is_local,
    name_of,
    request_fields,
    split_name,
    unknown_keys,
    url_of,
)

TIMEOUT = 300.0

_SERVER_HISTORY = (
    "use_previous_response_id",
    "previous_response_id",
    "conversation",
    "use_previous_interaction_id",
    "previous_interaction_id",
)
_URL_KEYS = ("base_url", "openai_api_base", "anthropic_api_url", "azure_endpoint")


def build_chat(spec: ModelSpec) -> BaseChatModel:
    chat = _construct(spec.model, spec) if isinstance(spec.model, str) else chats_in(spec.model)[0]
    _remember_keys(vars(chat))
    _refuse_server_history(chat)
    match dialect_of(chat):
        case "openai":
            return with_whole_payload(_without_storing(_tune_openai(chat)))
        case "anthropic":
            return _tune_anthropic(chat)
        case "google_genai":
            return _tune_gemini(chat)
        case "openrouter":
            return _tune_openrouter(chat)
        case _:
            return chat


def _construct(name: str, spec: ModelSpec) -> BaseChatModel:
    provider, model = split_name(name)
    options: dict[str, Any] = dict(spec.model_extra or {})
    options |= {key: value for key in ("max_tokens", "timeout") if (value := getattr(spec, key))}
    _remember_keys(options)
    url = next((options[key] for key in _URL_KEYS if options.get(key)), None)
    if isinstance(url, str) and not url.startswith(("http://", "https://")):
        raise SettingsError(f"The address of {name} must start with http:// or https://.")
    try:
        if provider not in PROVIDERS:
            return _construct_other(name, provider, model, options)
        cls = PROVIDERS[provider].load()
        options |= {"model": model} | _placeholder_key(name, provider, url, options)
        return cls(**options)
    except SettingsError:
        raise
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join([*map(str, first["loc"][:1]), first["msg"].removeprefix("Value error, ")])
    except Exception as error:  # each provider's package has its own
        problem = str(error)
    raise SettingsError(redact(f"Cannot set up {name}: {' '.join(problem.split())}"))


def _construct_other(name: str, provider: str, model: str, options: dict[str, Any]) -> BaseChatModel:
    from langchain.chat_models import init_chat_model

    if provider == "ollama":  # its own words for the two options that every model has
        options.setdefault("num_predict", options.pop("max_tokens", None))
        options.setdefault("client_kwargs", {"timeout": options.pop("timeout", TIMEOUT)})
    elif provider == "openrouter" and "timeout" in options:
        options["timeout"] = math.ceil(options["timeout"] * 1000)  # it counts milliseconds
    elif provider in ("bedrock", "bedrock_converse") and "config" not in options:
        options |= {"timeout": math.ceil(options.get("timeout", TIMEOUT)), "max_retries": 0}
    try:
        chat = init_chat_model(model, model_provider=provider or None, **options)
    except ValueError as error:
        if not re.match("Unsupported|Unable to infer", str(error)):
            raise
        raise SettingsError(
            f"{name!r} names no known provider. Write provider:model, with {', '.join(PROVIDERS)} or another "
            "provider of LangChain's. For a compatible server, write openai:MODEL and set base_url."
        ) from None
    if problems := unknown_keys(type(chat), options):
        raise SettingsError(" ".join(problems.values()))
    return chat


def _placeholder_key(name: str, provider: str, url: object, options: Mapping[str, Any]) -> dict[str, Any]:
    """A made-up key for a local server that was given none, since the clients insist on one.

    Raises `SettingsError` if any other server has no key.
    """
    known = PROVIDERS[provider]
    given = any(
        value and (is_secret_name(key) or key in ("vertexai", "project")) for key, value in options.items()
    )
    if given or any(os.environ.get(variable, "").strip() for variable in known.key_variables):
        return {}
    url = url or next(filter(None, map(os.environ.get, known.url_variables)), None)
    if isinstance(url, str) and is_local(url):
        return {"api_key": "unused"}
    raise SettingsError(
        f"{name} needs a key: set {known.key_variables[0]} in the environment or in .env. "
        "Only the sculpt command and load_sculptor read .env."
    )


def _remember_keys(values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        if isinstance(value, SecretStr):
            remember_secret(value.get_secret_value())
        elif isinstance(value, str) and is_credential(name):
            remember_secret(value.removeprefix("Bearer "))
        elif isinstance(value, Mapping) and name.endswith(("headers", "query")):
            _remember_keys(value)


def _refuse_server_history(chat: BaseChatModel) -> None:
    if dialect_of(chat) is None:
        return
    options = {**vars(chat), **request_fields(chat)}
    for key in _SERVER_HISTORY:
        if options.get(key):
            raise SettingsError(
                f"Remove {key} from {name_of(chat)}: with it the provider keeps its own copy of the "
                "conversation, and edits to the context would have no effect."
            )


def _tune_openai(chat: BaseChatModel) -> BaseChatModel:
    fields = vars(chat)
    # A server of the user's own gets neither by default, so usage would be lost and a cut stream accepted.
    update: dict[str, Any] = {
        key: True for key in ("stream_usage", "require_finish_signal") if fields[key] is None
    }
    if fields["use_responses_api"] is None and _needs_responses(name_of(chat), fields["reasoning_effort"]):
        update["use_responses_api"] = True
    if fields["max_tokens"] and _is_own_server(chat) and not fields["use_responses_api"]:
        # The client sends only max_completion_tokens, which Ollama ignores.
        update["extra_body"] = {"max_tokens": fields["max_tokens"], **(fields["extra_body"] or {})}
    for root_key, key in (("root_client", "client"), ("root_async_client", "async_client")):
        root = fields[root_key]
        if root is not None and fields[key] is root.chat.completions:  # else the user put in their own
            root = root.with_options(max_retries=0, timeout=root.timeout or TIMEOUT)
            update |= {root_key: root, key: root.chat.completions}
    return chat.model_copy(update=update)


def _is_own_server(chat: BaseChatModel) -> bool:
    """Whether the server is local, and is not a proxy for OpenAI's models."""
    url = url_of(chat)
    return url is not None and is_local(url) and not re.search(r"gpt-\d|\bo\d", name_of(chat))


def _needs_responses(name: str, effort: str | None) -> bool:
    """Whether the model takes tools only through the Responses API.

    Chat Completions refuses tools with reasoning from gpt-5.4 on, and even by default from gpt-5.6 on.
    """
    since = (5, 4) if effort else (5, 6)
    return name.startswith("gpt-") and effort != "none" and gpt_version(name) >= since


def _without_storing(chat: BaseChatModel) -> BaseChatModel:
    """Keep the Responses API from storing each request. Reasoning travels with the context instead."""
    options = {**vars(chat), **request_fields(chat)}
    if api_of(chat) != "responses" or options["store"] is not None or options.get("background"):
        return chat
    update: dict[str, Any] = {"store": False}
    if (chat.profile or {}).get("reasoning_output") and "include" not in request_fields(chat):
        update["include"] = list(dict.fromkeys([*(options["include"] or []), "reasoning.encrypted_content"]))
    return chat.model_copy(update=update)


def _tune_anthropic(chat: BaseChatModel) -> BaseChatModel:
    timeout = vars(chat)["default_request_timeout"] or TIMEOUT
    tuned = chat.model_copy(update={"max_retries": 0, "default_request_timeout": timeout})
    forget_clients(tuned)
    return with_streamed_usage(tuned)


def _tune_openrouter(chat: BaseChatModel) -> BaseChatModel:
    # Even with max_retries=0, its SDK would retry a server error for an hour.
    fields = {"retries": None, "timeout_ms": vars(chat)["request_timeout"] or int(TIMEOUT * 1000)}
    return chat.model_copy(update={"model_kwargs": fields | request_fields(chat)})


def _tune_gemini(chat: BaseChatModel) -> BaseChatModel:
    update = {
        "max_retries": 1,  # this client counts the first attempt too
        "timeout": vars(chat)["timeout"] or TIMEOUT,
        "require_finish_signal": chat.require_finish_signal is not False,
    }
    return chat.model_copy(update=update)
