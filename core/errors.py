"""Errors whose message names the cause and the fix, and so needs no traceback."""


class SculptError(Exception):
    """Something stopped the run. The thread is intact, and goes on once the cause is mended."""


class SettingsError(SculptError, ValueError):
    """Settings, a task or another file of the user's cannot be used."""
