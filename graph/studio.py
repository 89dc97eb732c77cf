"""The graph that `langgraph dev` and other servers load. The server brings the checkpointer and the store."""

import os
from pathlib import Path
from typing import Any, NoReturn

from langchain_core.language_models import BaseChatModel

from ..core.errors import SettingsError
from ..core.files import load_env
from ..core.thread import logger
from .sculptor import Sculptor, create_sculptor, load_sculptor


class _Unusable(BaseChatModel):
    """Stands in for the models, so that the server starts and each run says what is wrong."""

    problem: str

    @property
    def _llm_type(self) -> str:
        return "unusable"

    def _generate(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise SettingsError(self.problem)


def _load() -> Sculptor:
    try:
        load_env(Path())
        path = Path(os.environ.get("SCULPT_CONFIG") or "sculpt.yaml").expanduser()
        if not path.exists():
            raise SettingsError(f"There is no {path.absolute()}. Write one, or name yours in SCULPT_CONFIG.")
        return load_sculptor(path, checkpointer=None)
    except SettingsError as error:
        problem = f"{error} Then restart the server."
        logger.error("%s", problem)
        return create_sculptor(_Unusable(problem=problem), window="1m")


graph = _load()
