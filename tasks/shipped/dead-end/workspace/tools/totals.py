"""Adds up the ledgers by currency, reading them as the import does."""

import csv
import sys
from collections import Counter
from decimal import Decimal
from pathlib import Path

CURRENCIES = {"£": "GBP", "€": "EUR", "¥": "JPY"}

totals, faults = Counter(), []
for ledger in sorted(Path("ledgers").glob("*.csv")):
    try:
        rows = list(csv.DictReader(ledger.read_text(encoding="utf-8").splitlines()))
    except UnicodeDecodeError:
        faults.append(f"{ledger}: not UTF-8")
        continue
    if unknown := [row["amount"] for row in rows if row["amount"][0] not in CURRENCIES]:
        faults.append(f"{ledger}: {len(unknown)} amounts in no known currency, such as {unknown[0]!a}")
        continue
    for row in rows:
        totals[CURRENCIES[row["amount"][0]]] += Decimal(row["amount"][1:])
if faults:
    sys.exit("\n".join(faults))
for currency, total in sorted(totals.items()):
    print(currency, total)
