"""A context being edited: its size, where it may be cut, and how an edit reaches the thread."""
