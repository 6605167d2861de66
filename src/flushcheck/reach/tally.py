"""How much of a patch a run reached."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from flushcheck.reach.lines import Line


class Miss(NamedTuple):
    line: Line
    # Empty if it never ran.
    note: str


@dataclass(frozen=True)
class Reach:
    reached: int
    missed: tuple[Miss, ...]
    cannot_run: int

    @classmethod
    def of(cls, lines: Sequence[Line], reached: Collection[int], ran: Collection[int]) -> "Reach":
        counted = {place: line for place, line in enumerate(lines) if not line.cannot_run}
        missed = tuple(
            Miss(line, _note(line, place in ran))
            for place, line in counted.items()
            if place not in reached
        )
        return cls(len(counted) - len(missed), missed, len(lines) - len(counted))

    @property
    def total(self) -> int:
        return self.reached + len(self.missed)


def _note(line: Line, ran: bool) -> str:
    if not line.probes:
        return "not compiled"
    return "ran only outside compared cases, as in start-up or set-up" if ran else ""
