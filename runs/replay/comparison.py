"""Plays recordings under each of some settings, beside what they cost with no management."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from itertools import zip_longest
from pathlib import Path

from langchain_core.messages import AIMessage

from ...checkpoints import without_password
from ...core.errors import SettingsError
from ...core.secrets import storable
from ...models.prices import Tariff
from ..recordings import Recording, read_recordings, with_replies
from .meter import Meter
from .player import Player
from .policy import Policy
from .recorded import RecordedModel
from .score import Score

USUAL_MODEL = "gpt-5.4-mini"
UNMANAGED = "unmanaged"
CAVEAT = (
    "Replay cannot show task success: the recorded model does not react to what it is sent. The charged "
    "cost is a floor, since it sees what the model copied and not what it read in order to decide. Tokens "
    "are estimated, and the cache never expires."
)
_WIDELY = 1.5  # a ratio of token counts. Tokenizers differ from our estimate by less than this
_EXAMPLES = 3
_LONGEST_EXAMPLE = 200


@dataclass(frozen=True)
class Example:
    """Something that a reply reused from earlier, and that was out of view by then."""

    run: str
    turn: int
    kind: str
    text: str


@dataclass(frozen=True)
class Row(Score):
    settings: str
    model: str
    window: int
    over_window: int
    """Runs with a request that the model would refuse."""
    examples: list[Example]


@dataclass(frozen=True)
class Comparison:
    rows: list[Row]
    notes: list[str]
    caveat: str = CAVEAT


def replay(
    path: Path | str,
    settings: Sequence[Path] = (),
    window: str | None = None,
    model: str | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> Comparison:
    recordings, notes = with_replies(read_recordings(path))
    if not recordings:
        raise SettingsError(f"{without_password(str(path))}: it has no reply of a model to replay.")
    given = {key: value for key, value in (("window", window), ("inner", model)) if value is not None}
    policies = [Policy.read(file, given, _recorded_model(recordings)) for file in settings or [None]]
    rows: list[Row] = []
    for policy in policies:
        players = [Player(recording, policy.settings) for recording in recordings]
        for number, player in enumerate(players, 1):
            progress(f"{policy.name}: run {number} of {len(players)}")
            player.play()
        name, size, meters = players[0].model, players[0].window, [player.meter for player in players]
        unmanaged = [meter.unmanaged(name) for meter in meters]
        if (baseline := _row(UNMANAGED, name, size, unmanaged)) not in rows:
            rows.append(baseline)
        rows.append(_row(policy.name, name, size, meters))
        notes += _miscounted(unmanaged)
        notes += policy.unreviewed({name for recording in recordings for name in recording.tool_names})
        notes += [*policy.notes, *(note for player in players for note in player.notes)]
        notes += map(
            _unpriced, (s["model"] for m in meters for s in m.usage.values() if s["cost_usd"] is None)
        )
    return Comparison(rows, storable(list(dict.fromkeys(notes))))


def _miscounted(unmanaged: Sequence[Meter]) -> list[str]:
    """A note, if the sizes of the requests are far from those that the log records."""
    turns = (pair for meter in unmanaged for pair in zip(meter.recording.turns, meter.sizes, strict=True))
    pairs = [(turn.logged_tokens, size) for turn, size in turns if turn.logged_tokens]
    theirs, ours = sum(logged for logged, _ in pairs), sum(size for _, size in pairs)
    if theirs > ours * _WIDELY:
        why = "It may lack the system prompt, tools or reasoning, so the real share saved may be smaller"
    elif ours > theirs * _WIDELY:
        why = "Its harness may have sent less than it logged. The unmanaged row is then not what you paid"
    else:
        return []
    return [f"The log records {theirs:,} input tokens where replay counts {ours:,}. {why}."]


def _recorded_model(recordings: Sequence[Recording]) -> str:
    """The model that most recordings name, if its price is known. Otherwise the usual one."""
    names = Counter(r.model.rpartition("/")[2].strip() for r in recordings if r.model).most_common(1)
    return next((name for name, _ in names if ":" not in name and _is_priced(name)), USUAL_MODEL)


def _is_priced(name: str) -> bool:
    return Tariff(RecordedModel(model_name=name), None).spend([], [], AIMessage(""))["cost_usd"] is not None


def _unpriced(model: str) -> str:
    return (
        f"The price of {model} is unknown. Give it in a settings file, in dollars per million tokens: "
        "{model: ..., price: {input: 0.5, cached_input: 0.05, output: 2}}."
    )


def _row(settings: str, model: str, window: int, meters: Sequence[Meter]) -> Row:
    return Row(
        **asdict(Score.of(meters, model)),
        settings=settings,
        model=model,
        window=window,
        over_window=sum(meter.peak > window or not meter.finished for meter in meters),
        examples=[*_examples(meters, "term"), *(_examples(meters, "quote") or _examples(meters, "edit"))],
    )


def _examples(meters: Sequence[Meter], kind: str) -> list[Example]:
    """Pick a few misses of one kind: each run's first, then each run's second, and so on."""
    by_run = [
        [
            Example(storable(meter.recording.name), turn, kind, storable(piece.text)[:_LONGEST_EXAMPLE])
            for turn, piece in meter.misses
            if piece.kind == kind
        ]
        for meter in meters
    ]
    return [example for rank in zip_longest(*by_run) for example in rank if example][:_EXAMPLES]
