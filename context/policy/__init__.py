"""The default policy: what is previewed, what stays whole, and what is folded into the log."""
