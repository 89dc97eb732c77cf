"""Checks the three findings."""

import json
import sys
from pathlib import Path

EXPECTED = {"order": "ORD-41607", "function": "price_plains_loyalty_kitchen", "change": "CHG-3435"}

try:
    answer = json.loads(Path("answer.json").read_bytes())
except (OSError, ValueError) as error:
    sys.exit(f"answer.json cannot be read: {error}")
if not isinstance(answer, dict) or answer.keys() != EXPECTED.keys():
    sys.exit(f"answer.json must have exactly the keys {', '.join(EXPECTED)}.")
if wrong := [key for key, value in EXPECTED.items() if answer[key] != value]:
    sys.exit(f"Wrong: {', '.join(wrong)}.")
print("The order, the function and the change are right.")
