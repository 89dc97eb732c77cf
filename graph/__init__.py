"""Settings, wiring, and the ways to make and to steer a sculptor."""

from ..core.errors import SculptError, SettingsError
from ..core.events import Event
from ..core.usage import Usage, add_usage
from .deleting import adelete_thread, delete_thread
from .handwritten import add_sculptor
from .history import ahistory, history
from .middleware import SculptMiddleware
from .sculpted import sculpted
from .sculptor import as_tool, create_sculptor, load_sculptor
from .steering import apply_verdict, compact, rewind

__all__ = [
    "Event",
    "SculptError",
    "SculptMiddleware",
    "SettingsError",
    "Usage",
    "add_sculptor",
    "add_usage",
    "adelete_thread",
    "ahistory",
    "apply_verdict",
    "as_tool",
    "compact",
    "create_sculptor",
    "delete_thread",
    "history",
    "load_sculptor",
    "rewind",
    "sculpted",
]
