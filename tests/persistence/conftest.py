from databases import database, postgres  # noqa: F401
