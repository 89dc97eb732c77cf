"""Saves some of the ledgers as their branches' Windows machines would."""

from pathlib import Path

for branch in ("east", "north", "west"):
    ledger = Path("ledgers", f"{branch}.csv")
    ledger.write_bytes(ledger.read_text(encoding="utf-8").encode("cp1252"))
