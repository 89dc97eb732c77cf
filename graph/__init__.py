"""Settings, wiring, and the ways to make and to steer a sculptor."""

from ..core.errors import SculptError, SettingsError
from ..core.events import Event
from .sculptor import as_tool, create_sculptor, load_sculptor
from .steering import apply_verdict, compact, rewind

__all__ = [
    "Event",
    "SculptError",
    "SettingsError",
    "apply_verdict",
    "as_tool",
    "compact",
    "create_sculptor",
    "load_sculptor",
    "rewind",
]
