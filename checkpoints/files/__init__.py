"""Snapshots of the workspace."""
