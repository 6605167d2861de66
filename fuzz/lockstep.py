"""Doing one thing on both sides, and turning what goes wrong into that side's observation."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import partial

import psycopg

from flushcheck.errors import ServerError
from flushcheck.fuzz.node import StatementError, connection_lost
from flushcheck.fuzz.side import Side
from flushcheck.postgres.log import Entry, crash_reason
from flushcheck.postgres.waiting import wait_until

_BASE_PATIENCE = 60.0
# The candidate hangs if it needs this many times as long as the base, and the grace besides.
_SLOWDOWN = 10


@dataclass
class Lockstep:
    base: Side
    candidate: Side
    pool: ThreadPoolExecutor
    grace: float
    backtrace: bool

    @property
    def live(self) -> list[Side]:
        return [side for side in (self.base, self.candidate) if side.observation is None]

    @property
    def senders(self) -> list[Side]:
        """One live side for each publisher."""
        return self.live[:1] if self.base.link.shares_publisher else self.live

    def in_turn(self, action: Callable[[Side], object], sides: Sequence[Side] = ()) -> None:
        """On the given sides or all live ones. For work too short to be worth a thread."""
        for side in sides or self.live:
            if side.observation is None:
                self._guarded(side, partial(action, side))

    def at_once(self, action: Callable[[Side], object]) -> None:
        self.together([(side, partial(action, side)) for side in self.live])

    def together(self, work: Sequence[tuple[Side, Callable[[], object]]]) -> None:
        futures = [self.pool.submit(action) for _, action in work]
        wait(futures)
        # The base's failures come first, so that a bad scenario is never the candidate's fault.
        for wanted in self.live:
            for (side, _), future in zip(work, futures, strict=True):
                if side is wanted:
                    self._guarded(side, future.result)

    def wait(self, done: Callable[[Side, float], bool]) -> None:
        """Wait for the base first: how long it takes tells how busy the machine is."""
        start = time.monotonic()

        def wait_for(side: Side) -> None:
            waited = 0 if self.base.observation else time.monotonic() - start
            allowed = self.grace + _SLOWDOWN * waited
            if not done(side, _BASE_PATIENCE if side is self.base else allowed):
                self.end(side, hang=side.subscriber.activity())

        self.in_turn(wait_for)

    def _guarded(self, side: Side, action: Callable[[], object]) -> None:
        try:
            action()
        except (ConnectionError, psycopg.Error, StatementError) as error:
            if isinstance(error, ConnectionError) or (
                isinstance(error, psycopg.Error) and connection_lost(error)
            ):
                self._crashed(side, error)
            elif side is self.candidate:
                self.end(side, error=Entry("", "ERROR", "XX000", str(error)))
            elif isinstance(error, StatementError):
                raise
            else:
                raise ServerError(
                    f"the base refused one of the testbed's queries: {error}"
                ) from error

    def _crashed(self, side: Side, error: Exception) -> None:
        nodes = (side.subscriber, side.publisher)
        # A connection that was refused leaves no broken session, only a server on its way down.
        wait_until(lambda: any(node.cluster.has_lost_a_session() for node in nodes), 10)
        down = next((node for node in nodes if node.cluster.has_lost_a_session()), None)
        if down is None or not down.cluster.went_down():
            raise ServerError(f"lost a connection, though no server crashed: {error}") from error
        reason = crash_reason(down.cluster.log())
        backtrace = down.cluster.backtrace() if self.backtrace else ""
        if down is side.subscriber:
            self.end(side, crash=reason, backtrace=backtrace)
            return
        for other in self.live:
            if other.publisher is down:
                self.end(other, crash=f"publisher: {reason}", backtrace=backtrace)

    def end(
        self,
        side: Side,
        *,
        crash: str | None = None,
        hang: str | None = None,
        error: Entry | None = None,
        backtrace: str = "",
    ) -> None:
        logged = side.logged()
        logged = replace(logged, error=error or logged.error, earlier=side.earlier)
        side.observation = replace(logged, crash=crash, hang=hang, backtrace=backtrace)
        side.subscriber.spoil()
        # A publisher that outlives its case can hold an open transaction or a stuck walsender.
        if not crash or all(other.publisher is not side.publisher for other in self.live):
            side.publisher.spoil()
