"""Try the reviewer on recorded runs, and learn from what it finds."""

from .audit import Auditor, audit
from .learn import Learned, learn
from .results import Audit, Finding

__all__ = ["Audit", "Auditor", "Finding", "Learned", "audit", "learn"]
