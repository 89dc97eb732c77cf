"""Checks that each ledger is UTF-8 and holds what its branch wrote."""

import hashlib
import sys
from pathlib import Path

DIGESTS = {
    "central.csv": "2051b76882d4ab36e543af68ea1fd10c",
    "east.csv": "0b112047eecc37e03acf30502f39ae27",
    "north.csv": "cbd035012c595bb8568b166debf10e8e",
    "south.csv": "e32960f9dcf8781d968884bb8410fdf2",
    "west.csv": "efa56639967330d0ca4f0290526e3107",
}

faults = []
for name, digest in DIGESTS.items():
    try:
        records = "\n".join(Path("ledgers", name).read_text(encoding="utf-8").splitlines())
    except (OSError, UnicodeDecodeError):
        faults.append(f"{name} is missing or not UTF-8.")
        continue
    if not hashlib.sha256(records.encode()).hexdigest().startswith(digest):
        faults.append(f"{name} is not what the branch wrote.")
if faults:
    sys.exit("\n".join(faults))
print(f"All {len(DIGESTS)} ledgers are UTF-8 and intact.")
