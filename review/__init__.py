"""The gate, the verdict, the reviewer's prompts and view, when to review, and the advisor.

These names are public. The package's other folders import the rest by module.
"""

from .ending import Ending
from .gate.rules import Allow, Ask, Block, Call
from .options import Review
from .verdict import ContextItem, Verdict

__all__ = ["Allow", "Ask", "Block", "Call", "ContextItem", "Ending", "Review", "Verdict"]
