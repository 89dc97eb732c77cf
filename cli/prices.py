"""Say before anything is spent that the limit on dollars cannot hold."""

from collections.abc import Iterator

from ..graph.settings import AgentSettings
from ..models import ModelSetting, make_model
from ..models.prices import no_price
from .terminal import Terminal


def warn_of_missing_prices(settings: AgentSettings, terminal: Terminal) -> None:
    if settings.max_cost_usd is None:
        return
    unpriced = {name: key for key, model in _models(settings) for name in make_model(model).unpriced}
    for name, key in unpriced.items():
        terminal.say(("warning: ", "yellow"), f"{key}: {no_price(name)}")


def _models(settings: AgentSettings, path: str = "") -> Iterator[tuple[str, ModelSetting]]:
    named = [("inner", settings.inner), ("outer", settings.outer)]
    if manager := settings.context_manager:
        own = (getattr(strategy, "model", None) for strategy in manager.strategies)
        named += [("context_manager", model) for model in (manager.summarizer, *own)]
    yield from ((path + key, model) for key, model in named if model is not None and model != "human")
    for name, agent in settings.subagents.items():
        yield from _models(agent, f"{path}subagents.{name}.")
