"""The providers whose clients are known here. Any other LangChain chat model is used as it is."""

import difflib
import importlib
import ipaddress
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel

from ..core.errors import SettingsError
from ..core.internals import uses_responses

Api = Literal["chat", "responses", "anthropic", "gemini", "converse", "openrouter", "ollama"]
"""The form of a request. `chat` and `responses` are OpenAI's, and `converse` is Bedrock's."""


@dataclass(frozen=True)
class Provider:
    module: str
    class_name: str
    package: str
    key_variables: tuple[str, ...]
    url_variables: tuple[str, ...] = ()

    def load(self) -> type[BaseChatModel]:
        try:
            return getattr(importlib.import_module(self.module), self.class_name)
        except ImportError as error:
            raise SettingsError(
                f"{self.class_name} is not installed. Run: pip install '{self.package}'"
            ) from error


PROVIDERS = {
    "openai": Provider(
        "langchain_openai",
        "ChatOpenAI",
        "langchain-openai",
        ("OPENAI_API_KEY",),
        ("OPENAI_API_BASE", "OPENAI_BASE_URL"),
    ),
    "azure_openai": Provider(
        "langchain_openai",
        "AzureChatOpenAI",
        "langchain-openai",
        ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "AZURE_FEDERATED_TOKEN_FILE", "OPENAI_API_KEY"),
        ("AZURE_OPENAI_ENDPOINT",),
    ),
    "anthropic": Provider(
        "langchain_anthropic",
        "ChatAnthropic",
        "langchain-anthropic",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        ("ANTHROPIC_API_URL", "ANTHROPIC_BASE_URL"),
    ),
    "google_genai": Provider(
        "langchain_google_genai",
        "ChatGoogleGenerativeAI",
        "langchain-google-genai",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"),
    ),
}
_ALIASES = {"azure": "azure_openai", "google": "google_genai", "gemini": "google_genai"}
_IMPLIED = {"openai": ("gpt-", "o1", "o3", "o4"), "anthropic": ("claude",), "google_genai": ("gemini",)}
_CLASSES = {
    "BaseChatOpenAI": "openai",
    "ChatAnthropic": "anthropic",
    "ChatGoogleGenerativeAI": "google_genai",
    "ChatOllama": "ollama",
    "ChatBedrockConverse": "aws",
    "ChatBedrock": "aws",
    "ChatOpenRouter": "openrouter",
}
_APIS: dict[str | None, Api] = {
    "anthropic": "anthropic",
    "google_genai": "gemini",
    "ollama": "ollama",
    "openrouter": "openrouter",
}


def split_name(name: str) -> tuple[str, str]:
    """The provider and the model. The provider is empty where the name does not tell it."""
    prefix, colon, rest = (part.strip() for part in name.partition(":"))
    if colon:
        provider = prefix.lower().replace("-", "_")
        return _ALIASES.get(provider, provider), rest
    return next((provider for provider, starts in _IMPLIED.items() if prefix.startswith(starts)), ""), prefix


def gpt_version(name: str) -> tuple[int, int]:
    """The version in a GPT model's name. (0, 0) for any other name, such as Azure's gpt-35-turbo."""
    found = re.search(r"\bgpt-(\d)(?:\.(\d+))?(?!\d)", name.lower())
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def claude_version(name: str) -> tuple[int, int]:
    """The version in a Claude model's name, written 5.5 or 5-5. (0, 0) for any other name."""
    found = re.search(r"claude-(?:[a-z]+-)?(\d)(?:[-.](\d\d?))?(?!\d)", name.lower())
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def dialect_of(chat: BaseChatModel) -> str | None:
    """Which known client this is or extends, found without importing any."""
    return next((_CLASSES[cls.__name__] for cls in type(chat).__mro__ if cls.__name__ in _CLASSES), None)


def api_of(chat: BaseChatModel) -> Api | None:
    dialect = dialect_of(chat)
    if dialect == "openai":
        return "responses" if uses_responses(chat) else "chat"
    if dialect != "aws":
        return _APIS.get(dialect)
    if getattr(chat, "beta_use_converse_api", True):
        return "converse"
    return "anthropic" if "claude" in name_of(chat) else None


def is_deepseek(chat: BaseChatModel) -> bool:
    """Whether it is DeepSeek's own client, or has a name that DeepSeek's own service uses."""
    own_client = any(cls.__name__ == "ChatDeepSeek" for cls in type(chat).__mro__)
    return own_client or bool(re.fullmatch(r"deepseek-(chat|reasoner|(v\d+-)?(flash|pro))", name_of(chat)))


def request_fields(chat: BaseChatModel) -> dict[str, Any]:
    """What the user has the client add to each request."""
    return {**(vars(chat).get("model_kwargs") or {}), **(vars(chat).get("extra_body") or {})}


def profile_window(chat: BaseChatModel) -> int | None:
    window = (chat.profile or {}).get("max_input_tokens")
    # These profiles count the 128,000 tokens that only the reply may use.
    return 272_000 if window == 400_000 and gpt_version(name_of(chat)) >= (5, 0) else window


def first_set(chat: BaseChatModel, *attributes: str) -> Any:
    return next(filter(None, (getattr(chat, name, None) for name in attributes)), None)


def name_of(chat: BaseChatModel) -> str:
    name = first_set(chat, "model_name", "model", "base_model_id", "model_id", "deployment_name", "name")
    return name.removeprefix("models/") if isinstance(name, str) else type(chat).__name__


def url_of(chat: BaseChatModel) -> str | None:
    url = getattr(getattr(chat, "root_async_client", None), "base_url", None)
    url = url or first_set(chat, "anthropic_api_url", "base_url")
    if not url and dialect_of(chat) == "ollama":
        host = os.environ.get("OLLAMA_HOST") or "127.0.0.1"
        return host if "://" in host else f"http://{host}" + ("" if ":" in host else ":11434")
    return str(url) if url else None


def is_local(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal", ".lan"))


def unknown_keys(cls: type[BaseChatModel], keys: Iterable[str]) -> dict[str, str]:
    """What to say of each key that the class would drop, or send to the provider unchecked."""
    known = {name for key, field in cls.model_fields.items() for name in (key, field.alias) if name}
    problems: dict[str, str] = {}
    for key in keys:
        if key not in known:
            close = difflib.get_close_matches(key, [*known, "price", "window"], 1)
            fix = f"Did you mean {close[0]!r}?" if close else "Put a request's own fields under model_kwargs."
            problems[key] = f"{cls.__name__} has no option {key!r}. {fix}"
    return problems
