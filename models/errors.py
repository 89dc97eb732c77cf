"""Tell what a provider's failure means: whether to try again, and what the user can do."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from langchain_core import exceptions
from langchain_core.messages import AIMessage

from ..core.errors import SculptError
from ..core.secrets import redact


class ModelError(SculptError):
    """A model gave no usable reply."""

    def __init__(self, message: str, permanent: bool = False) -> None:
        super().__init__(redact(message))
        self.permanent = permanent
        """Asking again is pointless until a person fixes the cause."""
        self.fault: Fault | None = None


class Overflow(ModelError):
    """The request is larger than the model's window."""

    def __init__(self, message: str, limit: int | None = None) -> None:
        super().__init__(message)
        self.limit = limit
        """The window, where the provider stated it."""


class Rejected(ModelError):
    """The provider found fault with the request itself, so another way of asking may work."""


Kind = Literal[
    "overflow", "quota", "key", "missing", "rejected", "rate", "server", "connection", "timeout", "stream",
    "empty", "refusal", "length", "other",
]  # fmt: skip

_WORDS: dict[Kind, tuple[str, str]] = {
    "overflow": ("was sent more than its window holds", "Set `window` to the model's true size."),
    "quota": ("has no quota left", "Add credit or raise the spending limit with the provider."),
    "key": ("did not accept the key", "Check the key in the environment or .env, and what it may use."),
    "missing": ("was not found", "Check the model's name and its base_url."),
    "rejected": ("rejected the request", "Check the model's options."),
    "rate": ("is rate-limited", "Wait, or raise the model's max_retries."),
    "server": ("had a server error", "Try again later."),
    "connection": ("could not be reached", "Check the network and the model's base_url."),
    "timeout": ("did not answer in time", "Try again, or raise the model's timeout."),
    "stream": ("broke off its reply", "Try again later."),
    "empty": ("gave an empty reply", "Try again, or use another model."),
    "refusal": ("refused to answer", "Reword the request, or use another model."),
    "length": ("reached its length limit before it had answered", "Raise the model's max_tokens."),
    "other": ("failed", "Fix the cause and try again."),
}
_PERMANENT = ("quota", "key", "missing")
_WORTH_A_WAIT = ("rate", "server", "connection", "timeout", "stream")
_PAID_ATTEMPTS: dict[Kind, int] = {"empty": 3, "refusal": 2, "length": 2}

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|ContextWindowExceeded|maximum (context|prompt) length"
    r"|exceed the configured limit|exceeds? (the )?(available )?context (window|limit|size|length)"
    r"|(prompt|input) (is )?too long|exceeds the maximum number of tokens allowed|request_too_large",
    re.IGNORECASE,
)
_STATED_LIMIT = re.compile(
    r"(?:maximum (?:context|prompt) length is|configured limit of|tokens allowed \(|context size \(|n_ctx\W+"
    r"|\(TPM\): Limit|\d(?: tokens)? >) ?(\d[\d,]*\d)"
)
_QUOTA = re.compile(
    r"insufficient_quota|credit.balance|spend(ing)?.(limit|cap)|billing_(hard_limit|not_active|error)"
    r"|API usage limits|PerDay",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"invalid_api_key|API_KEY_INVALID|API key not valid|authentication_error")
# What the clients raise on a status of 200 whose body is no reply.
_BAD_BODY = re.compile(
    r"JSONDecodeError|'choices'|response type|APIError|ResponseError|'NoneType' .* iterable"
)
_BY_STATUS: dict[int, Kind] = {
    401: "key",
    403: "key",
    404: "missing",
    408: "timeout",
    409: "server",
    424: "server",  # Bedrock: the model failed
}
_BY_CLASS: dict[type[Exception], Kind] = {
    exceptions.ModelAuthenticationError: "key",
    exceptions.ModelPermissionDeniedError: "key",
    exceptions.ModelNotFoundError: "missing",
    exceptions.ModelInvalidRequestError: "rejected",
    exceptions.ModelRateLimitError: "rate",
    exceptions.ModelAPIError: "server",
    exceptions.ModelRefusalError: "refusal",
    exceptions.IncompleteStreamError: "stream",
}
_BY_WORDING: dict[str, Kind] = {
    "LengthFinishReasonError": "length",
    "ContentFilterFinishReasonError|RefusalError": "refusal",
    "complete message body|No generations? (found|chunks)": "stream",
    r"Timeout\w*:": "timeout",
    r"(Connect\w*|Protocol|Read|Write|Payload)Error:": "connection",
    "invalid_request_error": "rejected",
    "rate_limit|[Tt]hrottlingException": "rate",
    "server_error|overloaded|(?i:serviceUnavailable|internalServer|modelStreamError)Exception": "server",
}
_MAX_DETAIL = 400


@dataclass(frozen=True)
class Fault:
    kind: Kind
    detail: str = ""
    limit: int | None = None
    retry_after: float | None = None
    billed: AIMessage | None = None
    """What the provider produced, and so charges for, before the client raised."""
    raised: type[Exception] = Exception

    @property
    def blames_the_request(self) -> bool:
        """Whether the provider refused the request, or the client could not even write it."""
        unwritten = issubclass(self.raised, ValueError | KeyError) or "ParamValidation" in self.detail  # boto
        return self.kind == "rejected" or (self.kind == "other" and unwritten)

    @property
    def needs_wait(self) -> bool:
        return self.kind in _WORTH_A_WAIT

    def attempts(self, allowed: int) -> int:
        return allowed if self.needs_wait else min(allowed, _PAID_ATTEMPTS.get(self.kind, 1))

    def describe(self, who: str) -> str:
        detail = " ".join(redact(self.detail).split())[:_MAX_DETAIL].rstrip(".")
        return f"{who} {_WORDS[self.kind][0]}{f' ({detail})' if detail else ''}."

    def error(self, who: str, attempts: int) -> ModelError:
        tried = f" Tried {attempts} times." if attempts > 1 else ""
        message = f"{self.describe(who)}{tried} {_WORDS[self.kind][1]}"
        if self.kind == "overflow":
            error = Overflow(message, self.limit)
        elif self.kind == "rejected":
            error = Rejected(message, permanent=True)
        else:
            error = ModelError(message, permanent=self.kind in _PERMANENT)
        error.fault = self
        return error


def diagnose(error: Exception) -> Fault:
    """Say what kind of failure this is. Every layer is read, since clients wrap and reword errors."""
    layers = list(_layers(error))
    body = next(filter(None, map(_body, layers)), {})
    status = _status(layers, body)
    text = " ".join([*(f"{type(layer).__name__}: {layer}" for layer in layers), str(body)])
    kind = _kind(error, status, text, has_body=bool(body))

    detail = str(body.get("message") or f"{type(error).__name__}: {error}")
    if isinstance(more := body.get("metadata"), dict) and more.get("raw"):  # OpenRouter's provider said it
        detail += f": {more['raw']}"
    if kind == "length":
        detail = ""  # the client's words add only a dump of the usage
    stated = _STATED_LIMIT.search(text) if kind == "overflow" else None
    return Fault(
        kind,
        f"HTTP {status}: {detail}" if status else detail,
        limit=int(stated[1].replace(",", "")) if stated else None,
        retry_after=_retry_after(layers, text),
        billed=_billed(error) if _was_worked_on(kind, status, text) else None,
        raised=type(error),
    )


def _kind(error: Exception, status: int | None, text: str, has_body: bool) -> Kind:
    if status == 402 or _QUOTA.search(text):
        return "quota"
    if status == 429:  # a request above the allowance for a whole minute can never pass
        return "overflow" if "Request too large" in text else "rate"
    if status == 413 or isinstance(error, exceptions.ContextOverflowError) or _OVERFLOW.search(text):
        return "overflow"
    if _BAD_KEY.search(text):
        return "key"
    if status:
        return _BY_STATUS.get(status, "server" if status >= 500 else "rejected")
    for cls, kind in _BY_CLASS.items():
        if isinstance(error, cls):
            return kind
    for pattern, kind in _BY_WORDING.items():
        if re.search(pattern, text):
            return kind
    return "server" if has_body or _BAD_BODY.search(text) else "other"


def _layers(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(8):
        if error is None:
            return
        yield error
        error = error.__cause__


def _body(error: BaseException) -> Mapping[str, Any]:
    """The provider's error object. One that came with status 200 is a ValueError's argument."""
    body: Any = getattr(error, "body", None) or getattr(error, "details", None)
    if type(error) is ValueError and error.args and isinstance(error.args[0], dict):
        body = error.args[0]
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict) and "error" in body:
        body = body["error"]
    if isinstance(body, str):
        return {"message": body}
    return body if isinstance(body, dict) else {}


def _status(layers: list[BaseException], body: Mapping[str, Any]) -> int | None:
    codes = [getattr(layer, name, None) for layer in layers for name in ("status_code", "code")]
    codes += [_aws_metadata(layer).get("HTTPStatusCode") for layer in layers]
    codes.append(body.get("code"))
    return next((code for code in codes if isinstance(code, int) and 400 <= code < 600), None)


def _aws_metadata(error: BaseException) -> Mapping[str, Any]:
    response = getattr(error, "response", None)
    return response.get("ResponseMetadata", {}) if isinstance(response, dict) else {}


def _retry_after(layers: list[BaseException], text: str) -> float | None:
    holders = (getattr(layer, "response", layer) for layer in layers)
    found = [
        *(getattr(h, "headers", None) for h in holders),
        *(_aws_metadata(e).get("HTTPHeaders") for e in layers),
    ]
    headers: Mapping[str, str] = next(filter(None, found), {})
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    in_body = re.search(r"retryDelay\W+(\d+(\.\d+)?)s", text)  # Gemini
    return float(in_body[1]) if in_body else None


def _was_worked_on(kind: Kind, status: int | None, text: str) -> bool:
    """Whether the provider bills the request. It goes on with one that our client has stopped waiting for."""
    if kind == "timeout":
        return status is None and not re.search("(Connect|Pool|Write)Timeout", text)
    return kind in ("stream", "length", "refusal")


def _billed(error: Exception) -> AIMessage:
    if isinstance(partial := getattr(error, "raw_message", None), AIMessage):
        return partial
    completion = getattr(error, "completion", None)  # OpenAI's parser of structured output keeps it here
    if completion is None:
        return AIMessage("")
    reply = AIMessage(completion.choices[0].message.content or "")
    if usage := completion.usage:
        cached = getattr(usage.prompt_tokens_details, "cached_tokens", 0) or 0
        reply.usage_metadata = {
            "input_tokens": usage.prompt_tokens,
            "output_tokens": usage.completion_tokens,
            "total_tokens": usage.total_tokens,
            "input_token_details": {"cache_read": cached},
        }
    return reply
