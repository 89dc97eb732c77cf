"""A task list in one JSON file."""
