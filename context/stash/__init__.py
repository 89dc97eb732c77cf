"""What left the context, and the tool that reads it."""
