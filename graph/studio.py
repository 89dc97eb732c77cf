"""The graph that `langgraph dev` and other servers load. The server brings the checkpointer and the store."""

import os
from pathlib import Path
from typing import NoReturn

from langchain_core.language_models import GenericFakeChatModel

from ..core.errors import SettingsError
from ..core.files import load_env
from ..core.thread import logger
from .sculptor import Sculptor, build, create_sculptor, load_settings


def _failing(problem: str) -> Sculptor:
    """A graph whose every run says what is wrong, so that the server still starts."""

    def reply() -> NoReturn:
        raise SettingsError(problem)

    return create_sculptor(GenericFakeChatModel(messages=iter(reply, None)), window="1m")


def _load() -> Sculptor:
    try:
        load_env(Path())
        path = Path(os.environ.get("SCULPT_CONFIG") or "sculpt.yaml").expanduser()
        if not path.exists():
            raise SettingsError(f"There is no {path.absolute()}. Write one, or name yours in SCULPT_CONFIG.")
        settings = load_settings(path, {"checkpointer": None})
        # False, unlike None, warns of each override.
        return build(settings.model_copy(update={"configurable": settings.configurable or False}))
    except SettingsError as error:
        problem = f"{error} Then restart the server."
        logger.error("%s", problem)
        return _failing(problem)


graph = _load()
