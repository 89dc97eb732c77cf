"""How settings name a model."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableWithFallbacks
from pydantic import (
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    WithJsonSchema,
    field_validator,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from ..core.config.values import Count, Dollars, Options, Positive, Seconds
from ..core.secrets import is_credential, without_logins
from .providers import PROVIDERS, name_of, split_name, unknown_keys

if TYPE_CHECKING:
    WithFallbacks = RunnableWithFallbacks[Any, Any]
else:
    WithFallbacks = RunnableWithFallbacks


class Price(Options):
    """Dollars per million tokens."""

    input: Dollars
    output: Dollars
    cached_input: Dollars | None = None
    """Input that is read from the provider's cache. Default: as `input`."""
    cache_write: Dollars | None = None
    """Input that is written to the provider's cache. Default: as `input`."""


class ModelSpec(Options):
    """A model with options. Keys that are not listed here go to the model's class."""

    model_config = ConfigDict(extra="allow")

    model: Annotated[str | BaseChatModel | WithFallbacks, WithJsonSchema({"type": "string"})]
    """`provider:name`, such as `openai:gpt-5.4-mini`."""
    price: Price | None = None
    """Default: from the genai-prices table."""
    window: Positive | None = None
    """The most tokens that the model takes. Default: from its profile, or from a local server."""
    max_tokens: Positive | None = None
    """The longest reply."""
    timeout: Seconds | None = None
    """How long the provider may stay silent. Default: 300 seconds."""
    max_retries: Count | None = None
    """How often a failed request is tried again. Default: 5."""

    @field_validator("model", mode="plain")
    @classmethod
    def _check_model(cls, value: Any) -> str | BaseChatModel | WithFallbacks:
        return _name_or_instance(value)

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        keys, problems = list(self.model_extra or {}), dict[str, str]()
        if not isinstance(self.model, str):
            keys += [key for key in ("max_tokens", "timeout") if getattr(self, key)]
            problems = {
                key: f"Pass {key!r} to {type(chats_in(self.model)[0]).__name__} itself." for key in keys
            }
        elif keys and (provider := PROVIDERS.get(split_name(self.model)[0])):
            problems = unknown_keys(provider.load(), keys)
        if problems:  # raised this way, each error points at its own key
            errors = [
                InitErrorDetails(
                    type=PydanticCustomError("model_option", "{text}", {"text": text}), loc=(key,), input=None
                )
                for key, text in problems.items()
            ]
            raise ValidationError.from_exception_data("ModelSpec", errors, hide_input=True)
        return self

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        return iter(public_form(dict(self)).items())


def public_form(value: Any) -> Any:
    """The value as JSON, without keys, passwords and live objects."""
    match value:
        case BaseChatModel():
            return name_of(value)
        case RunnableWithFallbacks():
            return public_form(value.runnable)
        case Options() | Mapping():
            items = ((str(key), public_form(item)) for key, item in dict(value).items())
            return {key: item for key, item in items if item is not None and not is_credential(key)}
        case list() | tuple():
            return [public_form(item) for item in value]
        case str():
            return without_logins(value)
        case _:
            return value if isinstance(value, int | float) else None


def chats_in(model: object) -> list[BaseChatModel]:
    """The model and its fallbacks, in the order that they are tried."""
    if isinstance(model, RunnableWithFallbacks):
        return [chat for member in (model.runnable, *model.fallbacks) for chat in chats_in(member)]
    if isinstance(model, BaseChatModel):
        return [model]
    if hasattr(model, "bound"):
        raise ValueError("pass the chat model itself, not what bind_tools() or with_retry() made of it")
    raise ValueError("expected a model's name, such as openai:gpt-5.4-mini, or a LangChain chat model")


def _name_or_instance(value: Any) -> str | BaseChatModel | WithFallbacks:
    if isinstance(value, str) and split_name(value)[1]:
        return value.strip()
    chats_in(value)  # raises for anything but a chat model
    return value


def _read(value: Any) -> str | ModelSpec | BaseChatModel | WithFallbacks:
    if isinstance(value, Mapping | ModelSpec):
        return ModelSpec.model_validate(value)
    return _name_or_instance(value)


ModelSetting = Annotated[
    str | ModelSpec | BaseChatModel | WithFallbacks,
    PlainValidator(_read, json_schema_input_type=str | ModelSpec),
    PlainSerializer(public_form, return_type=str | dict[str, Any]),
]
"""A name, a mapping (read as a `ModelSpec`) or a chat model. It is dumped without keys."""
