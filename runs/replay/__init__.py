"""Plays recorded runs through the real graph, to tell what a context policy costs and what it hides."""

from .comparison import Comparison, Row, replay

__all__ = ["Comparison", "Row", "replay"]
