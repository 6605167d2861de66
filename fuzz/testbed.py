"""Running one scenario on the base and on the candidate, each time with new workers."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import psycopg

from flushcheck.errors import ServerError
from flushcheck.fuzz.node import Node, StatementError, connection_lost
from flushcheck.fuzz.observation import Observation, Outcome
from flushcheck.fuzz.observe import from_log, observe
from flushcheck.fuzz.publisher import Publisher
from flushcheck.fuzz.replication import needs_barrier
from flushcheck.fuzz.scenario import Scenario
from flushcheck.fuzz.subscriber import Subscriber
from flushcheck.postgres.log import Entry, crash_reason
from flushcheck.postgres.scratch import Scratch, scratch
from flushcheck.postgres.subject import Builds

_BASE_PATIENCE = 120.0
# The candidate hangs if it needs this many times as long as the base, and the grace besides.
_SLOWDOWN = 10
_GRACE = 3.0
_CAREFUL_GRACE = 15.0


@dataclass
class _Side:
    publisher: Publisher
    subscriber: Subscriber
    slot: str = ""
    # Set as soon as the side has nothing more to do.
    observation: Observation | None = None


class Testbed:
    __test__ = False

    def __init__(self, builds: Builds, folder: Scratch, pool: ThreadPoolExecutor) -> None:
        base, candidate = folder.installation(builds.base), folder.installation(builds.candidate)
        self.publisher = Publisher("publisher", base, folder)
        self.patched_publisher = Publisher("candidate publisher", candidate, folder)
        self.base = Subscriber("base subscriber", base, folder)
        self.candidate = Subscriber("candidate subscriber", candidate, folder)
        self.nodes = (self.publisher, self.patched_publisher, self.base, self.candidate)
        self._pool = pool

    def run(self, scenario: Scenario, *, careful: bool = False, backtrace: bool = False) -> Outcome:
        """A careful run has servers to itself, and waits longer before it calls a hang."""
        sender = self.patched_publisher if scenario.patched_publisher else self.publisher
        sides = _Side(self.publisher, self.base), _Side(sender, self.candidate)
        case = _Case(scenario, *sides, self._pool, _CAREFUL_GRACE if careful else _GRACE, backtrace)
        if careful:
            self._spoil()
        try:
            return case.run()
        except BaseException:
            self._spoil()
            raise
        finally:
            # Stored SQL can leave things behind that dropping the schema doesn't reach.
            if careful:
                self._spoil()

    def _spoil(self) -> None:
        for node in self.nodes:
            node.spoil()


@contextmanager
def start_testbed(builds: Builds) -> Iterator[Testbed]:
    with scratch() as folder:
        pool = ThreadPoolExecutor(max_workers=4)
        testbed = Testbed(builds, folder, pool)
        try:
            yield testbed
        finally:
            for node in testbed.nodes:
                node.cluster.kill()
            pool.shutdown(cancel_futures=True)
            for node in testbed.nodes:
                node.cluster.stop()


@dataclass
class _Case:
    scenario: Scenario
    base: _Side
    candidate: _Side
    pool: ThreadPoolExecutor
    grace: float
    backtrace: bool

    @property
    def _shared(self) -> bool:
        return self.base.publisher is self.candidate.publisher

    @property
    def _live(self) -> list[_Side]:
        return [side for side in (self.base, self.candidate) if side.observation is None]

    @property
    def _senders(self) -> list[_Side]:
        """One live side for each publisher."""
        return self._live[:1] if self._shared else self._live

    def run(self) -> Outcome:
        self._together(
            [(side, partial(self._set_up, side, side.publisher)) for side in self._senders]
            + [(side, partial(self._set_up, side, side.subscriber)) for side in self._live]
        )
        for side in self._live:
            self._guarded(side, partial(self._create_slot, side))
        self._each(self._live, self._subscribe)
        self._play_workload()
        self._catch_up()
        self._wait(lambda side, seconds: side.subscriber.stop_workers(seconds))
        self._each(self._live, self._observe)
        assert self.base.observation and self.candidate.observation
        return Outcome(self.base.observation, self.candidate.observation)

    def _set_up(self, side: _Side, node: Node) -> None:
        node.reset(dump_core=self.backtrace)
        if node is side.publisher:
            side.publisher.set_up(self.scenario)
        else:
            side.subscriber.set_up(self.scenario, is_candidate=side is self.candidate)

    def _create_slot(self, side: _Side) -> None:
        side.slot = side.publisher.create_slot(self.scenario.subscription.two_phase)

    def _subscribe(self, side: _Side) -> None:
        side.subscriber.subscribe(self.scenario, side.publisher.cluster.conninfo, side.slot)

    def _play_workload(self) -> None:
        steps = self.scenario.workload
        for number, (previous, step) in enumerate(pairwise(steps[:1] + steps)):
            if needs_barrier(previous, step):
                self._catch_up()
            for side in self._senders:
                self._guarded(side, partial(side.publisher.run, number, step))
        for side in self._senders:
            self._guarded(side, partial(side.publisher.require_finished, steps))

    def _catch_up(self) -> None:
        marks: dict[Publisher, str] = {}

        def mark(side: _Side) -> None:
            marks[side.publisher] = side.publisher.cluster.mark()

        for side in self._senders:
            self._guarded(side, partial(mark, side))
        self._wait(lambda side, seconds: side.subscriber.catch_up(marks[side.publisher], seconds))

    def _wait(self, done: Callable[[_Side, float], bool]) -> None:
        """Wait for the base first: how long it takes tells how busy the machine is."""
        start = time.monotonic()

        def wait_for(side: _Side) -> None:
            allowed = self.grace + _SLOWDOWN * (time.monotonic() - start)
            if not done(side, _BASE_PATIENCE if side is self.base else allowed):
                self._end(side, hang=side.subscriber.activity())

        for side in self._live:
            self._guarded(side, partial(wait_for, side))

    def _observe(self, side: _Side) -> None:
        seen = observe(side.subscriber, self.scenario, side.publisher.timeline(self._shared))
        side.observation = replace(seen, delivery=self._delivery(side))
        if seen.error and side is self.base:
            side.subscriber.require_resources(seen.error.sqlstate, seen.error.message)

    def _delivery(self, side: _Side) -> str:
        share = side.publisher.streamed_share(side.slot)
        if share < 1:
            return "mixed" if share else "plain"
        return "parallel" if "parallel apply worker" in side.subscriber.cluster.log() else "spooled"

    def _each(self, sides: Iterable[_Side], action: Callable[[_Side], None]) -> None:
        self._together([(side, partial(action, side)) for side in sides])

    def _together(self, work: Sequence[tuple[_Side, Callable[[], None]]]) -> None:
        futures = [self.pool.submit(action) for _, action in work]
        wait(futures)
        # The base's failures come first, so that a bad scenario is never the candidate's fault.
        for wanted in self._live:
            for (side, _), future in zip(work, futures, strict=True):
                if side is wanted:
                    self._guarded(side, future.result)

    def _guarded(self, side: _Side, action: Callable[[], None]) -> None:
        """Turn a server's death, or the candidate's refusal, into that side's observation."""
        try:
            action()
        except (ConnectionError, psycopg.Error, StatementError) as error:
            if isinstance(error, ConnectionError) or (
                isinstance(error, psycopg.Error) and connection_lost(error)
            ):
                self._crashed(side, error)
            elif side is self.candidate:
                self._end(side, error=Entry("", "ERROR", "XX000", str(error)))
            elif isinstance(error, StatementError):
                raise
            else:
                raise ServerError(
                    f"the base refused one of the testbed's queries: {error}"
                ) from error

    def _crashed(self, side: _Side, error: Exception) -> None:
        nodes = (side.subscriber, side.publisher)
        down = next((node for node in nodes if node.cluster.has_lost_a_session()), None)
        if down is None or not down.cluster.went_down():
            raise ServerError(f"lost a connection, though no server crashed: {error}") from error
        reason = crash_reason(down.cluster.log())
        backtrace = down.cluster.backtrace() if self.backtrace else ""
        if down is side.subscriber:
            self._end(side, crash=reason, backtrace=backtrace)
            return
        for other in self._live:
            if other.publisher is down:
                self._end(other, crash=f"publisher: {reason}", backtrace=backtrace)

    def _end(
        self,
        side: _Side,
        *,
        crash: str | None = None,
        hang: str | None = None,
        error: Entry | None = None,
        backtrace: str = "",
    ) -> None:
        logged = from_log(side.subscriber.cluster, side.publisher.timeline(self._shared))
        side.observation = replace(
            logged, crash=crash, hang=hang, error=error or logged.error, backtrace=backtrace
        )
        side.subscriber.spoil()
        # A publisher that outlives its case can hold an open transaction or a stuck walsender.
        if not crash or all(other.publisher is not side.publisher for other in self._live):
            side.publisher.spoil()
