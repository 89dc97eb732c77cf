"""Aegra loads a graph from a file, not from a module."""

from context_sculpting.graph.studio import graph

__all__ = ["graph"]
