"""Strategies that shrink towards the plain choice, and keep the shares that they are given."""

from collections.abc import Sequence
from typing import TypeVar

from hypothesis import strategies as st
from hypothesis.strategies import SearchStrategy

T = TypeVar("T")
_NEARLY_ALWAYS = st.integers(0, 31)


def mostly(value: T, plain: T) -> SearchStrategy[T]:
    """Nearly always the value, but it shrinks to the plain one."""
    if value == plain:
        return st.just(plain)
    return _NEARLY_ALWAYS.map(lambda number: value if number else plain)


def flag(offered: bool) -> SearchStrategy[bool]:
    return mostly(offered, False)


def most_of(choices: Sequence[SearchStrategy[T]]) -> SearchStrategy[tuple[T, ...]]:
    pairs = st.tuples(*(st.tuples(_NEARLY_ALWAYS, choice) for choice in choices))
    return pairs.map(lambda drawn: tuple(value for kept, value in drawn if kept))


def tuples(elements: SearchStrategy[T], fewest: int, most: int) -> SearchStrategy[tuple[T, ...]]:
    return st.lists(elements, min_size=fewest, max_size=most).map(tuple)


def any_of(choices: Sequence[SearchStrategy[T]]) -> SearchStrategy[T]:
    """Unlike one_of, this neither flattens nor merges choices, so each keeps its share."""
    return st.integers(0, len(choices) - 1).flatmap(choices.__getitem__)


def now_and_then(plain: T, odd: Sequence[T]) -> SearchStrategy[T]:
    """One of the odd values a quarter of the time."""
    return st.sampled_from([*[plain] * 3 * len(odd), *odd]) if odd else st.just(plain)
