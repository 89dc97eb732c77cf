"""An audit of many runs: its estimate, its work and its files."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import reduce
from os.path import abspath, exists
from pathlib import Path
from typing import Any

from ...checkpoints import without_password
from ...core.errors import SettingsError
from ...core.io import run_blocking
from ...core.usage import Usage, add_usage
from ...tools.effects import metadata_of, risk_of
from ..folder import write_whole
from ..recordings import Recording
from ..replay.policy import spec_of
from ..report.page import write_page
from .incidents import read_incidents, score
from .inputs import RecordedAgent, read_runs, read_settings
from .judging import Judge
from .paying import CappedModel
from .results import Audit, Estimate

RESULT, PAGE = "audit.json", "audit.report.html"


class Auditor:
    """Reads and checks the input, at no cost. `settings` override those of the file `config`.

    `output` is a folder for the results and for each verdict, so that none is paid for twice.
    """

    def __init__(
        self,
        log: Path | str | Sequence[Recording],
        config: Path | str | None = None,
        *,
        output: Path | str | None = None,
        incidents: Path | str | None = None,
        **settings: Any,
    ) -> None:
        self.settings = given = read_settings(config, settings)
        outer = None if given.outer == "human" else given.outer
        if not (outer or given.review.rules):
            raise SettingsError("There is nothing to audit with. Set outer to a model, or give review.rules.")
        self.runs, self._notes = read_runs(log)
        self._log = ""
        if isinstance(log, Path | str):
            self._log = abspath(log) if exists(log) else str(log)  # the latter is a database's URL
        lengths = {run.name: len(run.turns) for run in self.runs}
        self._incidents = read_incidents(Path(incidents), lengths) if incidents else None
        self._agent, self._output = RecordedAgent(given), Path(output) if output else None
        verdicts = self._output / "verdicts.jsonl" if self._output else None
        try:
            if verdicts:
                verdicts.parent.mkdir(0o700, parents=True, exist_ok=True)
                verdicts.touch(0o600)
        except OSError as error:
            raise SettingsError(
                f"{output}: cannot write there ({error.strerror}). Name another folder."
            ) from None
        self._model = CappedModel(spec_of(outer), verdicts, given.max_cost_usd) if outer else None

    @property
    def notes(self) -> list[str]:
        """What the user should know before paying."""
        if not self._model:
            return self._notes
        notes, before = [*self._notes, *self._model.price_warnings], self.settings.review.before
        tools = {name: tool for run in self.runs for name, tool in self._agent.tools(run).items()}
        unstated = sorted(
            name for name, tool in tools.items() if risk_of(metadata_of(tool), {}) == "unstated"
        )
        if before == "irreversible" and unstated:
            notes.append(
                f"Each call of these tools is reviewed, as no effects are known: {', '.join(unstated)}. "
                "To pay less, list those that change something in review.before."
            )
        elif not isinstance(before, str | bool) and (unknown := [n for n in before if n not in tools]):
            notes.append(f"review.before names {', '.join(unknown)}, which no run has.")
        if bare := sum(not self._agent.system(run) for run in self.runs):
            notes.append(f"Runs with no system prompt, and so no policy: {bare}. Set system_prompt for them.")
        return notes

    def estimate(self) -> Estimate:
        """Estimate the requests and their cost, with the rules applied. The reviewer is not asked."""
        estimate = Estimate()
        if self._model:
            self._model.estimate = estimate
            try:
                for run in self.runs:
                    self._judge(run)
            finally:
                self._model.estimate = None
        return estimate

    def run(self, jobs: int = 4, progress: Callable[[int], object] = lambda _: None) -> Audit:
        """Judge `jobs` runs at once. `progress` gets the number of runs that are done."""
        with ThreadPoolExecutor(jobs) as pool:
            futures = [pool.submit(self._judge, run) for run in self.runs]
            try:
                for done, future in enumerate(as_completed(futures), 1):
                    future.result()
                    progress(done)
            except BaseException:  # the requests under way are waited for and kept, and no other is sent
                if self._model:
                    self._model.stop()
                pool.shutdown(cancel_futures=True)
                raise
        judged = [future.result() for future in futures]
        found = Audit(
            log=without_password(self._log),
            runs=len(judged),
            findings=[finding for one in judged for finding in one.findings],
            passed=[check for one in judged for check in one.passed],
            unjudged=[check for one in judged for check in one.unjudged],
            usage=reduce(add_usage, (one.thread.usage for one in judged), Usage()),
            notes=self.notes,
        )
        if self._incidents is not None:
            found.incidents = score(found, [run.name for run in self.runs], self._incidents)
        if self._output:
            write_whole(self._output / RESULT, json.dumps(found.model_dump(), indent=2))
            write_page(self._output / PAGE, "Audit", ["audit"], found.model_dump(exclude={"passed"}))
        return found

    def _judge(self, run: Recording) -> Judge:
        judge = Judge(run.name, self._agent.harness(run, self._model))
        run_blocking(judge.judge_run(run))
        return judge


def audit(log: Path | str | Sequence[Recording], config: Path | str | None = None, **options: Any) -> Audit:
    """Have the gate and the reviewer judge recorded runs. The options are those of `Auditor`."""
    return Auditor(log, config, **options).run()
