"""The reviewer's model in an audit: it keeps to a cap, and pays for no request twice."""

import json
import math
import threading
from collections.abc import Generator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from langchain_core.messages import AIMessage, BaseMessage
from pydantic import BaseModel

from ...core.thread import LimitReached, fingerprint
from ...core.usage import counted_dollars
from ...models import Model, ModelError, ModelSpec
from ...models.errors import Rejected
from ...models.route import Account
from ...review.verdict import Unusable, read_objection, wanted_look_ups
from .results import Estimate

_TYPICAL_VERDICT = AIMessage("word " * 600)  # with some reasoning


class CappedModel(Model):
    """A model with a cap and a cache. Each usable answer is kept in `file`, under a hash of its request."""

    def __init__(self, spec: ModelSpec, file: Path | None, cap: float | None) -> None:
        super().__init__(spec, spec.window)
        self.cap, self.spent, self.is_capped = math.inf if cap is None else cap, 0.0, False
        self.estimate: Estimate | None = None
        """While this is set, requests are added to it and are not sent."""
        self._file, self._known, self._lock = file, dict[str, str](), threading.Lock()
        self._down: ModelError | None = None
        for line in file.read_bytes().splitlines() if file and file.exists() else ():
            with suppress(ValueError):  # a kill may have cut it short
                self._known.update(json.loads(line))

    async def ask_json(
        self,
        thread: Account,
        role: str,
        messages: Sequence[BaseMessage],
        schema: type[BaseModel],
        *,
        attempts: int | None = None,
    ) -> str:
        key = fingerprint(json.dumps([self.name, *(message.content for message in messages)]), 32)
        if key in self._known:
            return self._known[key]
        expected = counted_dollars([self._routes[0].tariff.spend(messages, (), _TYPICAL_VERDICT)])
        if self.estimate:
            self.estimate.requests += 1
            self.estimate.cost_usd += expected
            return '{"action": "pass_through"}'
        if self._down:
            raise self._down
        try:
            with self.paying(thread, expected):
                text = await super().ask_json(thread, role, messages, schema, attempts=attempts)
        except ModelError as error:
            if error.permanent and not isinstance(error, Rejected):
                self._down = error
            raise
        with suppress(Unusable):
            if wanted_look_ups(text) or read_objection(text):
                self._keep(key, text)
        return text

    def stop(self) -> None:
        """Refuse every further request."""
        self.cap = -math.inf

    @contextmanager
    def paying(self, thread: Account, expected: float) -> Generator[None]:
        """Count a request toward the cap. Its money is set aside first, since others are under way too."""
        with self._lock:
            if self.spent + expected > self.cap:
                self.is_capped = True
                raise LimitReached("max_cost")
            self.spent += expected
        before = counted_dollars(thread.usage.values())
        try:
            yield
        finally:
            with self._lock:
                self.spent += counted_dollars(thread.usage.values()) - before - expected

    def _keep(self, key: str, text: str) -> None:
        with self._lock:
            self._known[key] = text
            if self._file:
                with self._file.open("a", encoding="ascii") as file:
                    file.write(f"\n{json.dumps({key: text})}")
