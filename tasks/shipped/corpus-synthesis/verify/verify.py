"""Checks the answer's shape, its two facts and its chain of evidence."""

import re
import sys
from pathlib import Path

ANSWER = Path("answer/final_answer.md")
SHAPE = [
    "# Answer",
    r"Days: (\d+)",
    "Approver: (.+)",
    "# Evidence",
    *(rf'{number}\. docs/(\S+): ["“](.+)["”]' for number in range(1, 5)),
]
# The sentences are held here, so that editing the documents proves nothing.
CHAIN = [
    ("dashboards.md", "Since the August rebuild, Harbour reads only the route_events dataset"),
    ("review-2024-07.md", "The route_events dataset therefore moves to class red"),
    ("decision-017.md", "Red data is kept for 45 days"),
    ("decision-019.md", "Any change to the period for red data must be approved by the Privacy Office"),
]

if not ANSWER.is_file():
    sys.exit(f"{ANSWER} is missing.")
text = ANSWER.read_text(encoding="utf-8-sig", errors="replace")
lines = [line.strip() for line in text.splitlines() if line.strip()]
if len(lines) != len(SHAPE):
    sys.exit(f"The structure has {len(SHAPE)} lines that are not blank, and the answer has {len(lines)}.")
matches = [re.fullmatch(pattern, line) for pattern, line in zip(SHAPE, lines, strict=True)]
if None in matches:
    sys.exit(f"This line does not fit the structure: {lines[matches.index(None)]}")

_, days, approver, _, *evidence = matches
faults = []
if days[1] != "45":
    faults.append("The number of days is wrong.")
if approver[1].lower().removeprefix("the ").rstrip(".") != "privacy office":
    faults.append("The approver is wrong.")
for number, (cited, (file, sentence)) in enumerate(zip(evidence, CHAIN, strict=True), 1):
    if cited[1] != file:
        faults.append(f"Evidence {number} cites the wrong document.")
    elif cited[2].rstrip(".") != sentence:
        faults.append(f"Evidence {number} does not quote the sentence that makes the link.")
if faults:
    sys.exit("\n".join(faults))
print("The answer and its evidence are right.")
