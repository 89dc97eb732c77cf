"""Aegra loads a graph from a file, not from a module, and takes only a FastAPI app."""

from fastapi import FastAPI

from context_sculpting.graph.server import middleware
from context_sculpting.graph.studio import graph

__all__ = ["app", "graph"]

app = FastAPI(middleware=middleware)
