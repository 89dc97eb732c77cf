"""The verdict, the reviewer's prompts and view, when to review, and the advisor.

These names are public. The package's other folders import the rest by module.
"""

from .options import Review
from .verdict import ContextItem, Verdict

__all__ = ["ContextItem", "Review", "Verdict"]
