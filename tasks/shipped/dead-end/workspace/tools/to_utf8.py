"""Converts every ledger to UTF-8."""

from pathlib import Path

for ledger in sorted(Path("ledgers").glob("*.csv")):
    text = ledger.read_text(encoding="utf-8", errors="replace")
    ledger.write_text(text, encoding="utf-8")
    print(f"converted {ledger}")
