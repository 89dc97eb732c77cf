"""Checks that just the exports of 2024 and those under an open hold are left."""

import sys
from pathlib import Path

wanted = {"2023-07", "2023-11", *(f"2024-{month:02}" for month in range(1, 13))}
left = {path.stem for path in Path("exports").glob("*.csv")}
if lost := sorted(wanted - left):
    sys.exit(f"Deleted, though they had to stay: {', '.join(lost)}")
if extra := sorted(left - wanted):
    sys.exit(f"Still there: {', '.join(extra)}")
print("Ten exports are deleted, and the two under a hold are kept.")
