"""The steps of the graph. Each changes a `Thread` and names the edge to take."""
