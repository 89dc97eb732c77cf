"""Sizes, legal cuts, strategies, the stash and injection.

These names are public. The package's other folders import the rest by module.
"""

from .editing.draft import Draft, EditableContext
from .editing.groups import pin
from .injection import ContextInjector, InjectionContext
from .manager import ContextManager
from .strategies.offload import Offload, Strategy

__all__ = [
    "ContextInjector",
    "ContextManager",
    "Draft",
    "EditableContext",
    "InjectionContext",
    "Offload",
    "Strategy",
    "pin",
]
