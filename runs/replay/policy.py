"""Settings as replay takes them: what shapes the context, and nothing that acts."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ...core.config.documents import Document, validate
from ...graph.settings import Settings
from ...models import ModelSpec

# These are dropped before validation, which would import their code.
_NOT_PLAYED: dict[str, Any] = {
    "tools": (),
    "mcpServers": {},
    "subagents": {},
    "workspace": None,
    "system_prompt": None,
    "response_format": None,
    "state_schema": None,
    "context_schema": None,
    "checkpointer": None,
    "store": None,
}
_NO_EFFECTS = (
    "a log does not tell which calls are irreversible, so no review before a call is billed. "
    "List those tools in review.before."
)


@dataclass(frozen=True)
class Policy:
    name: str
    settings: Settings
    notes: tuple[str, ...] = ()

    @classmethod
    def read(cls, path: Path | None, given: Mapping[str, Any], usual_model: str) -> Self:
        """Read the settings to replay, or the defaults if there is no path. `given` overrides the file."""
        if path is None:
            return cls("default", validate(Settings, {"inner": usual_model, **given}))
        document = Document.read(path)
        data = document.data
        overrides = _NOT_PLAYED | ({} if "inner" in data else {"inner": usual_model}) | dict(given)
        unused = [key for key in _NOT_PLAYED if data.get(key)]
        if isinstance(injectors := data.get("injectors"), list) and any(map(_is_code, injectors)):
            overrides["injectors"] = [injector for injector in injectors if not _is_code(injector)]
            unused.append("injectors that are code")
        if isinstance(review := data.get("review"), dict) and "review" not in given:
            overrides["review"] = {k: v for k, v in review.items() if k not in ("rules", "fallback_reply")}
            unused += ["review.rules"] if review.get("rules") else []
        settings = document.validate(Settings, overrides)
        if settings.review.answers == "decisions":
            unused.append("the reviews of decisions")
        if settings.outer == "human":
            settings = settings.model_copy(update={"outer": None})
            unused.append("the human reviewer")
        return cls(
            str(path), settings, (f"{path}: replay leaves out {', '.join(unused)}.",) if unused else ()
        )

    def unreviewed(self, tools: Collection[str]) -> list[str]:
        """A note, if reviews before calls would be missing from the bill."""
        review = self.settings.review
        if not self.settings.outer or review.before is False:
            return []
        if isinstance(review.before, str):
            return [f"{self.name}: {_NO_EFFECTS}"] if review.schedule == "chat" else []
        unknown = ", ".join(name for name in review.before if name not in tools)
        return [f"{self.name}: review.before names {unknown}, which no run has."] if unknown else []


def spec_of(model: Any) -> ModelSpec:
    return model if isinstance(model, ModelSpec) else ModelSpec(model=model)


def _is_code(injector: Any) -> bool:
    return isinstance(injector, dict) and ("render" in injector or ":" in str(injector.get("trigger")))
