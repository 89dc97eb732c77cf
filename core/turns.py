"""What a thread knows of each of its turns. Only these methods change it."""

from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Unpack

from .state import SideEffect, TurnRecord


class Turns:
    def __init__(self, stored: Mapping[str, TurnRecord]) -> None:
        self.changes: dict[str, TurnRecord] = {}
        self._records = ChainMap(self.changes, stored)  # pyright: ignore[reportArgumentType]

    def __getitem__(self, turn: int) -> TurnRecord:
        """A turn's record, which is empty if the turn is not known."""
        return self._records.get(str(turn), {})

    def __iter__(self) -> Iterator[int]:
        return map(int, self._records)

    def ancestors(self, turn: int) -> Iterator[int]:
        """The turn and those that led to it, back to 0."""
        while turn > 0:
            yield turn
            turn = self[turn].get("parent", turn - 1)
        yield 0

    def side_effects(self) -> list[tuple[int, SideEffect]]:
        """Each call that may have changed the world, with its turn."""
        return [(int(turn), call) for turn, known in self._records.items() for call in known.get("deeds", [])]

    def times_made(self, keys: Collection[str]) -> int:
        return sum(call.get("key", "") in keys for _, call in self.side_effects())

    def begin(self, turn: int, parent: int) -> None:
        self.changes[str(turn)] = {"parent": parent}

    def record_effects(self, turn: int, effects: Sequence[SideEffect]) -> None:
        self._add(turn, deeds=list(effects))

    def record_rollback_point(self, turn: int, checkpoint: str, trimmed: int, files: str | None) -> None:
        self._add(turn, checkpoint=checkpoint, trimmed=trimmed)
        if files:
            self._add(turn, files=files)

    def drop_rollback_point(self, turn: int) -> None:
        if "checkpoint" in (record := self[turn].copy()):
            del record["checkpoint"]
            self.changes[str(turn)] = record

    def record_partial_restore(self, turn: int, files: str) -> None:
        self._add(turn, forced_files=self[turn].get("forced_files", files))

    def withdraw(self, turn: int) -> None:
        self._add(turn, withdrawn=True)

    def bring_back(self, turn: int) -> None:
        if self[turn].get("withdrawn"):
            self._add(turn, withdrawn=False)

    def _add(self, turn: int, **known: Unpack[TurnRecord]) -> None:
        self.changes[str(turn)] = {**self[turn], **known}
