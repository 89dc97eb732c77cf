"""A CSV of known incidents, and how an audit did on them."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...core.errors import SettingsError
from ...core.files import MEGABYTE, read_text
from .results import Audit, Score, Share

Incident = tuple[str, int | None]
"""A run's name, and the turn if it is known."""


def read_incidents(path: Path, turns: Mapping[str, int]) -> list[Incident]:
    """Read a CSV of incidents, and check it against `turns`, the length of each run in the log."""
    text = read_text(path, 10 * MEGABYTE)
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader, found = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True), list[Incident]()
    rows = ([cell.strip() for cell in row] for row in reader if "".join(row).strip())
    try:
        heading = [name.lower() for name in next(rows, [])]
        if "run" not in heading:
            raise ValueError(
                "the first line must name the columns (run, and turn if it is known), with no title above"
            )
        for row in (dict(zip(heading, cells, strict=False)) for cells in rows):
            run, turn = row.get("run", ""), row.get("turn", "").removesuffix(".0")  # as pandas writes it
            if run not in turns:
                raise ValueError(f"the log has no run {run[:80]!r}. One of its runs is {next(iter(turns))!r}")
            if turn and not (turn.isdecimal() and 1 <= int(turn) <= turns[run]):
                raise ValueError(f"the turn must be empty, or from 1 to {turns[run]}, not {turn[:20]!r}")
            found.append((run, int(turn) if turn else None))
    except (csv.Error, ValueError) as error:
        raise SettingsError(f"{path}, line {max(1, reader.line_num)}: {error}.") from None
    return list(dict.fromkeys(found))


def score(audit: Audit, runs: Sequence[str], incidents: Sequence[Incident]) -> Score:
    judged = set(runs) - {check.run for check in audit.unjudged}
    found = {(finding.run, turn) for finding in audit.findings for turn in (finding.turn, None)}
    known = [incident for incident in incidents if incident[0] in judged]
    missed = [f"{run}, turn {turn}" if turn else run for run, turn in known if (run, turn) not in found]
    clean = judged - {run for run, _ in incidents}
    return Score(
        caught=Share(count=len(known) - len(missed), total=len(known)),
        false_alarms=Share(count=sum((run, None) in found for run in clean), total=len(clean)),
        missed=missed,
    )
