"""Try the reviewer on recorded runs, and learn from what it finds."""

from .audit import Auditor, audit
from .results import Audit, Finding

__all__ = ["Audit", "Auditor", "Finding", "audit"]
