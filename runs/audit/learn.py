"""Tests proposed lessons at points that their writer has not seen, and adds those that pass to a file."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ...core.errors import SculptError, SettingsError
from ...core.files import MEGABYTE, read_text
from ...core.io import run_blocking
from ...core.lessons import EVIDENCE, lessons_in, with_lessons
from ...core.messages import calls_of, labelled, text_of
from ...core.thread import LimitReached, Thread, fingerprint
from ...core.tokens import total_tokens
from ...models import make_model
from ...nodes.gate import needs_pass
from ...tools.arguments import problem_with
from ..folder import write_whole
from ..replay.policy import spec_of
from .inputs import RecordedAgent, read_settings
from .judging import Judge
from .paying import CappedModel
from .points import Point, read_points
from .writing import MOST_NEW, common_lines, propose

_MOST_SHOWN = 30
_LEAST_GAIN = 2  # one fewer error may be chance


@dataclass(frozen=True)
class Learned:
    file: Path
    kept: dict[str, str]
    """Each new lesson, with its evidence."""
    dropped: dict[str, str]
    """Each other lesson, with why it was dropped."""
    cost_usd: float


class _Score(NamedTuple):
    errors: int
    actions: int
    """How often the agent acted where that was right."""


def learn(
    source: Path | str,
    config: Path | str | None = None,
    *,
    output: Path | str | None = None,
    requests: int = 40,
    jobs: int = 4,
    progress: Callable[[str], object] = lambda _: None,
    **settings: Any,
) -> Learned:
    """Learn from an audit's folder or a database of threads. `settings` override those of the file `config`.

    The inner model gets at most `requests`. If no lesson passes, nothing is written.
    """
    tester = _Tester(config, settings, jobs)
    file = Path(output or tester.settings.lessons or "lessons.md")
    if not file.parent.is_dir():
        raise SettingsError(f"{file}: its folder does not exist. Create it, or name another file.")
    text, kept, dropped = _read(file), dict[str, str](), dict[str, str]()
    shown, tests = tester.split(read_points(source), requests // (MOST_NEW + 1))
    progress(f"Writing lessons from {len(shown)} mistakes")
    best = None
    try:
        for lesson, problem in run_blocking(propose(Thread({}), tester.outer, tester.policy, text, shown)):
            dropped[lesson.text] = problem or "The cap was reached before its test ended."
            if problem:
                continue
            progress(f"Testing at {len(tests)} points: {lesson.text}")
            # Lessons can harm each other, so each is tested together with those before it.
            best = best or tester.score(tests, text)
            now = tester.score(tests, _added(text, {lesson.text: ""}))
            evidence = dropped[lesson.text] = (
                f"From {len(lesson.mistakes)} mistakes. At {len(tests)} held-back points, "
                f"{tester.inner.name} erred {now.errors} times with it and {best.errors} without. "
                f"Of {sum(map(tester.acts, tests))} points that needed an action, "
                f"it took {now.actions} with it and {best.actions} without."
            )
            if best.errors - now.errors >= _LEAST_GAIN and now.actions >= max(1, best.actions):
                best, text = now, _added(text, {lesson.text: evidence})
                kept[lesson.text] = dropped.pop(lesson.text)
    except LimitReached:
        if not dropped and not kept:
            raise SettingsError("max_cost_usd is too low to write any lesson. Raise it.") from None
    if kept:  # a person may have changed the file meanwhile
        mode = file.stat().st_mode & 0o777 if file.exists() else 0o666
        write_whole(file.resolve(), _added(_read(file), kept), mode)
    return Learned(file, kept, dropped, tester.outer.spent)


class _Tester:
    def __init__(self, config: Path | str | None, settings: dict[str, Any], jobs: int) -> None:
        self.settings = given = read_settings(config, settings, needs_inner=True)
        if given.outer is None or given.outer == "human":
            raise SettingsError("The outer model writes and tests the lessons. Set outer to a model.")
        self.inner = make_model(given.inner, given.window)
        self.outer = CappedModel(spec_of(given.outer), None, given.max_cost_usd)
        self._agent, self._jobs, self.policy = RecordedAgent(given), jobs, ""

    def _judge_at(self, point: Point) -> Judge:
        return Judge(point.run.name, self._agent.harness(point.run, self.outer))

    def acts(self, point: Point) -> bool:
        """Whether the right step is a call that the gate holds. A look-up is no action."""
        one = self._judge_at(point)
        return any(
            needs_pass(one.thread, one.harness, {"name": n, "args": {}, "id": ""}) for n in point.right
        )

    def split(self, points: Sequence[Point], most: int) -> tuple[list[Point], list[Point]]:
        """Split the points into the mistakes to write from, and at most `most` of other runs to test at."""
        points = sorted(points, key=lambda point: fingerprint(f"{point.run.name} {len(point.context)}"))
        runs = list(dict.fromkeys(point.run.name for point in points if point.objection))
        seen, room = set(runs[::2][:_MOST_SHOWN]), run_blocking(self.inner.window(Thread({}))) * 0.7
        shown = [point for point in points if point.objection and point.run.name in seen][:_MOST_SHOWN]
        held = [p for p in points if p.run.name not in seen and total_tokens(p.context) < room]
        acting = list(filter(self.acts, held))[: most // 2]
        tests = [*acting, *(point for point in held if point.objection and point not in acting)][:most]
        if len(seen) < 2 or not acting or sum(bool(point.objection) for point in tests) < _LEAST_GAIN:
            raise SculptError(
                f"There is too little to test a lesson. It takes 4 runs with a mistake "
                f"(found: {len(runs)}), and a held-back point where acting is right (found: {len(acting)}). "
                "Audit more runs, or allow more requests."
            )
        frames = [self._judge_at(point).harness.frame for point in {p.run.name: p for p in points}.values()]
        prompts = [text_of(frame.system) if frame.system else "" for frame in frames]
        tools = [json.dumps(tool, ensure_ascii=False) for frame in frames for tool in frame.tools]
        self.policy = "\n".join([common_lines(prompts), *dict.fromkeys(tools)])
        return shown, tests

    def score(self, points: Sequence[Point], file: str) -> _Score:
        """How often the inner model errs with this file of lessons, and how often it rightly acts."""

        def attempt(point: Point) -> tuple[bool, bool]:
            return run_blocking(self._try(point, lessons_in(file)))

        with ThreadPoolExecutor(self._jobs) as pool:
            tried = list(pool.map(attempt, points))
        return _Score(sum(erred for erred, _ in tried), sum(acted for _, acted in tried))

    async def _try(self, point: Point, lessons: str) -> tuple[bool, bool]:
        """Have the inner model reply at a point. Returns whether it erred, and whether it rightly acted."""
        judge = self._judge_at(point)
        thread, harness = judge.thread, judge.harness
        request = [
            *filter(None, [with_lessons(harness.frame.system, lessons)]),
            *map(labelled, point.context),
        ]
        with self.outer.paying(thread, self.inner.input_price(total_tokens(request), 0, 0) or 0):
            reply = await self.inner.ask(thread, "inner", request, tools=harness.frame.tools)
        calls = calls_of(reply)
        if any(
            c["name"] not in harness.tools or problem_with(harness.tools[c["name"]], c["args"]) for c in calls
        ):
            return True, False
        await judge.judge_reply(point.context, reply)
        if judge.unjudged and self.outer.is_capped:
            raise LimitReached("max_cost")
        if judge.unjudged:
            raise SculptError(
                f"A test could not be judged, so nothing is written. {judge.unjudged[0].reason}"
            )
        erred = any(finding.outcome != "asked" for finding in judge.findings)
        return erred, not erred and self.acts(point) and any(call["name"] in point.right for call in calls)


def _read(file: Path) -> str:
    return read_text(file, MEGABYTE) if file.exists() else ""


def _added(text: str, lessons: dict[str, str]) -> str:
    """Add lessons and their evidence to a file's text. All that it had stays as it was."""
    text = text if text.strip() else "# Lessons\n"
    if not (heading := EVIDENCE.search(text)):
        return _added(f"{text.rstrip()}\n\n## Evidence\n", lessons)
    new = [f"- {lesson}" for lesson in lessons]
    evidence = [f'- "{lesson}" {why}' for lesson, why in lessons.items()]
    parts = [text[: heading.start()].rstrip(), *new, "", text[heading.start() :].rstrip(), *evidence]
    return "\n".join(parts) + "\n"
