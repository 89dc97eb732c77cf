"""Warns, before anything is spent, of models whose price the limit on dollars has to guess."""

from collections.abc import Iterator

from ..graph.settings import AgentSettings
from ..models import ModelSetting, make_model
from .terminal import Terminal


def warn_of_missing_prices(settings: AgentSettings, terminal: Terminal) -> None:
    if settings.max_cost_usd is None:
        return
    warnings = {text: key for key, model in _models(settings) for text in make_model(model).price_warnings}
    for text, key in warnings.items():
        terminal.warn(f"{key}: {text}")


def _models(settings: AgentSettings, path: str = "") -> Iterator[tuple[str, ModelSetting]]:
    named = [("inner", settings.inner), ("outer", settings.outer)]
    if manager := settings.context_manager:
        own = (getattr(strategy, "model", None) for strategy in manager.strategies)
        named += [("context_manager", model) for model in (manager.summarizer, *own)]
    yield from ((path + key, model) for key, model in named if model is not None and model != "human")
    for name, agent in settings.subagents.items():
        yield from _models(agent, f"{path}subagents.{name}.")
