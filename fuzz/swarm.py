"""Choosing what one round of fuzzing may use (swarm testing).

A sparse round reaches a fault that a shallower one would hide in a fuller case. A dense round
tries more combinations for the same cost.
"""

from collections.abc import Sequence
from random import Random
from typing import TypeVar

T = TypeVar("T")

# Factors on the chances of ordinary features, and of those that bring in other code paths.
_DENSE = (1.0, 1.0)
_SPARSE = (0.35, 0.5)
_PLAIN = (1.0, 0.25)


class Swarm:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        # Set once there are findings, which many cases will then end in.
        self.masked = False
        self._density, self._machinery = _DENSE
        self._decks: dict[str, list[int]] = {}

    def next_round(self) -> None:
        rounds = [_DENSE, _SPARSE, _PLAIN, _PLAIN] if self.masked else [_DENSE, _DENSE, _SPARSE]
        self._density, self._machinery = self.random.choice(rounds)

    def has(self, chance: float) -> bool:
        return self.random.random() < chance

    def adds(self, chance: float) -> bool:
        """Like `has`, but less often in a sparse round."""
        return self.has(chance * self._density)

    def complicates(self, chance: float) -> bool:
        """Like `has`, but less often in a sparse or a plain round."""
        return self.has(chance * self._machinery)

    def deal(self, deck: str, choices: Sequence[T]) -> T:
        """Every choice comes up once before any comes up again."""
        cards = self._decks.setdefault(deck, [])
        if not cards:
            cards += self.random.sample(range(len(choices)), len(choices))
        return choices[cards.pop()]
