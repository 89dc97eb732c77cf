"""The few settings that a server's client may override for a run, where the file lets it.

None imports code, names an address or lifts the sandbox, and none weakens the review before calls.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Any, Literal, get_args, get_type_hints

from langchain_core.messages import SystemMessage
from langgraph.config import get_config
from langgraph.runtime import get_runtime
from pydantic import Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict, is_typeddict

from ..core.config.values import AnySpelling
from ..core.errors import SettingsError
from ..core.lessons import with_lessons, without_lessons
from ..core.messages import text_of
from ..core.thread import Limits, Thread, caller_in
from ..nodes.harness import Harness, Step
from ..review.options import PROFILES, Schedule, default_answers
from .settings import Overridable, Settings

SETTING_NAMES = frozenset({*Settings.model_fields, *get_args(Overridable), "model"} - {"name"})
"""A value under one of these names is taken to be meant as an override. LangChain's templates use `model`."""

_JUDGING_CALLS = ("call_review", "reviewer", "tools")  # a correction has calls, and so has a sub-agent
_CLIENTS = "A client gave the agent this prompt instead. It may add rules, and lifts none of those above:"


class Overrides:
    def __init__(self, settings: Settings, harness: Harness) -> None:
        self._harness, own = harness, settings.context_schema
        wanted, hints = settings.configurable, _hints(settings, harness)
        if wanted and wanted is not True and (missing := [key for key in wanted if key not in hints]):
            need = "an outer model" if harness.review is None else "a named profile: yours would be lost"
            raise SettingsError(f"configurable: {missing[0]} needs {need}. Take it off the list.")
        hints = {key: hint for key, hint in hints.items() if wanted is True or key in (wanted or ())}
        if hints and own and not is_typeddict(own):
            raise SettingsError("configurable: its keys join those of context_schema. Make that a TypedDict.")
        theirs = get_type_hints(own, include_extras=True) if own else {}
        make: Any = TypedDict
        self.schema: Any = make("Context", theirs | hints, total=False) if hints else own
        self._readers: dict[str, TypeAdapter[Any]] = {key: TypeAdapter(hint) for key, hint in hints.items()}
        self._watched = SETTING_NAMES - theirs.keys() | hints.keys()
        self._changed = lru_cache(128)(self._change)

    def harness(self, step: str) -> Harness:
        """The harness for the running step.

        Calls are judged by the file's prompt too, which no client can take back.
        """
        values = self._read()[0]
        own = _prompt_of(self._harness)
        if step in _JUDGING_CALLS and own and own not in values.get("system_prompt", own):
            values["system_prompt"] = f"{own}\n\n{_CLIENTS}\n{values['system_prompt']}"
        return self._changed(**values) if values else self._harness

    def warning_first(self, step: Step) -> Step:
        async def warn(thread: Thread, harness: Harness) -> str:
            for problem in self._read()[1]:
                thread.warn("settings", problem)
            return await step(thread, harness)

        return warn

    def _read(self) -> tuple[dict[str, Any], list[str]]:
        config = get_config()
        if caller_in(config).agent:  # they are meant for the agent at the top
            return {}, []
        context: object = getattr(get_runtime(), "context", None)
        given = {**config.get("configurable", {}), **(context if isinstance(context, Mapping) else {})}
        values: dict[str, Any] = {}
        problems: list[str] = []
        for key in sorted(key for key in self._watched if given.get(key) is not None):
            if key not in self._readers:
                offered = ", ".join(self._readers) or "none. See `configurable` in the settings"
                problems.append(f"The override of {key} is not used. A run may set: {offered}.")
                continue
            try:
                values[key] = self._readers[key].validate_python(given[key])
            except ValidationError as error:
                problems.append(f"The override of {key} is not used. {error.errors()[0]['msg']}.")
        return values, problems

    def _change(self, **values: Any) -> Harness:
        harness = self._harness
        frame, review, limits = harness.frame, harness.review, harness.limits
        if (prompt := values.get("system_prompt")) is not None and prompt != _prompt_of(harness):
            system = SystemMessage(prompt) if prompt.strip() else None
            frame = replace(frame, system=with_lessons(system, frame.lessons))
        if review:  # a copy, so that `before` stays as the file has it
            schedule = values.get("review", review.schedule)
            answers = review.answers if "answers" in review.model_fields_set else default_answers(schedule)
            profile = values.get("review_profile", review.profile)
            review = review.model_copy(update={"schedule": schedule, "answers": answers, "profile": profile})
        return replace(
            harness,
            frame=frame,
            review=review,
            reviewer=harness.reviewer and replace(harness.reviewer, options=review),
            limits=Limits(
                values.get("max_turns", limits.turns),
                values.get("max_cost_usd", limits.dollars),
                values.get("max_seconds", limits.seconds),
            ),
        )


def _prompt_of(harness: Harness) -> str:
    system = without_lessons(harness.frame.system, harness.frame.lessons)
    return text_of(system) if system else ""


def _hints(settings: Settings, harness: Harness) -> dict[str, Any]:
    """The type of each override that these settings can offer, with the file's value as its default."""

    def hint(kind: Any, default: object, description: str, **bounds: Any) -> Any:
        shown: Any = {} if default is None else {"default": default}
        return Annotated[kind, Field(description=description, json_schema_extra=shown, **bounds)]

    hints = {"system_prompt": hint(str, _prompt_of(harness), "The agent's instructions.")}
    if review := harness.review:
        hints["review"] = hint(
            Annotated[Schedule, AnySpelling], review.schedule, "When the work is reviewed."
        )
    # A profile of the file's own is also read before calls, and may hold its rules for them.
    if review and review.profile in PROFILES:
        profiles: Any = Literal
        named = Annotated[profiles[PROFILES], AnySpelling]
        hints["review_profile"] = hint(named, review.profile, "How readily the reviewer steps in.")
    for key, kind in (("max_turns", int), ("max_cost_usd", float), ("max_seconds", float)):
        most, description = getattr(settings, key), Settings.model_fields[key].description or ""
        hints[key] = hint(
            kind, most, description, gt=0, le=most, allow_inf_nan=None if kind is int else False
        )
    return hints
