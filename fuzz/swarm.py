"""Choosing what one round of fuzzing may use (swarm testing).

A sparse round reaches a fault that a shallower one would hide in a fuller case. A dense round
tries more combinations for the same cost.
"""

from collections.abc import Sequence
from random import Random
from typing import TypeVar

T = TypeVar("T")


class Swarm:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self._density = 1.0
        self._decks: dict[str, list[int]] = {}

    def next_round(self) -> None:
        self._density = self.random.choice([0.35, 1.0, 1.0])

    def has(self, chance: float) -> bool:
        return self.random.random() < chance

    def adds(self, chance: float) -> bool:
        """Like `has`, but less often in a sparse round."""
        return self.has(chance * self._density)

    def deal(self, deck: str, choices: Sequence[T]) -> T:
        """Every choice comes up once before any comes up again."""
        cards = self._decks.setdefault(deck, [])
        if not cards:
            cards += self.random.sample(range(len(choices)), len(choices))
        return choices[cards.pop()]
