"""Having Hypothesis draw from seeded bytes, and shrink what it drew.

Its own engine spends most of a run on bookkeeping and on mutating earlier examples, so values are
drawn through `fuzz_one_input`, and the engine is started only on one that is worth shrinking.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from random import Random
from typing import Any, Generic, TypeVar

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis import strategies as st
from hypothesis.database import InMemoryExampleDatabase
from hypothesis.strategies import DataObject, SearchStrategy

T = TypeVar("T")
_BYTES = 2048


class StopShrinking(BaseException):
    """Not an Exception, so that Hypothesis lets it through at once."""


class _Interesting(Exception):
    """Tells Hypothesis to shrink this example."""


@dataclass(frozen=True)
class Drawn(Generic[T]):
    value: T
    strategy: SearchStrategy[T]
    # The bytes from which the strategy draws the value.
    source: bytes


def _as_test(function: Callable[[DataObject], None]) -> Any:
    settings = hypothesis.settings(
        phases=[Phase.reuse, Phase.shrink],
        database=InMemoryExampleDatabase(),
        deadline=None,
        derandomize=False,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    return settings(hypothesis.given(st.data())(function))


class Drawer:
    def __init__(self, random: Random) -> None:
        self._random = random
        self._strategy: SearchStrategy[Any] = st.nothing()
        self._value: Any = None

        def test(data: DataObject) -> None:
            self._value = data.draw(self._strategy)

        self._fuzz = _as_test(test).hypothesis.fuzz_one_input

    def draw(self, strategy: SearchStrategy[T]) -> Drawn[T]:
        self._strategy = strategy
        while (source := self._fuzz(self._random.randbytes(_BYTES))) is None:
            continue
        return Drawn(self._value, strategy, source)


def shrink(parts: Sequence[Drawn[Any]], accepts: Callable[..., bool]) -> None:
    """Offer the values to `accepts`; if it takes them, offer simpler and simpler ones."""

    def test(data: DataObject) -> None:
        values = [data.draw(part.strategy) for part in parts]
        try:
            accepted = accepts(*values)
        except Exception as error:
            # Hypothesis would take a broken server for a failing example, and shrink that.
            raise StopShrinking from error
        if accepted:
            raise _Interesting

    wrapped = _as_test(test)
    try:
        try:
            wrapped.hypothesis.fuzz_one_input(b"".join(part.source for part in parts))
        except _Interesting:
            with suppress(_Interesting):
                wrapped()
    except StopShrinking as stop:
        if stop.__cause__:
            raise stop.__cause__ from None
