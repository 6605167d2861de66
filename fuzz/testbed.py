"""Running one scenario on the base and on the candidate, each time with new workers."""

import re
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
from flushcheck.fuzz.replication import ENABLE, SET_STREAMING, SKIP, needs_barrier
from flushcheck.fuzz.scenario import Scenario, Step
from flushcheck.fuzz.subscriber import Subscriber
from flushcheck.postgres.cluster import Settings
from flushcheck.postgres.log import Entry, crash_reason
from flushcheck.postgres.scratch import Scratch, scratch
from flushcheck.postgres.subject import Builds

_BASE_PATIENCE = 60.0
# The candidate hangs if it needs this many times as long as the base, and the grace besides.
_SLOWDOWN = 10
_GRACE = 3.0
_CAREFUL_GRACE = 15.0
_PARALLEL = "[logical replication parallel worker|"


@dataclass
class _Side:
    publisher: Publisher
    subscriber: Subscriber
    slot: str = ""
    earlier: tuple[Observation, ...] = ()
    went_parallel: bool = False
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
        self.folder = folder
        self._pool = pool

    def restart_candidate(self, settings: Settings) -> None:
        """From the next case on, the candidate's servers start with these settings."""
        for node in (self.patched_publisher, self.candidate):
            node.cluster.extra_settings = settings
            node.spoil()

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
            if step.node == "subscriber":
                self._on_subscribers(number, step)
            for side in self._senders:
                self._guarded(side, partial(side.publisher.run, number, step))
        for side in self._senders:
            self._guarded(side, partial(side.publisher.require_finished, steps))

    def _on_subscribers(self, number: int, step: Step) -> None:
        if step.event is None:
            self._each(self._live, lambda side: side.subscriber.run(number, step.sql))
        elif step.event == "crash":
            self._each(self._live, self._crash)
            self._await_release()
            self._each(self._live, self._recover)
        else:
            self._stop()
            self._each(self._live, self._set_log_aside)
            if step.event == "skip":
                self._skip()
            self._each(self._live, lambda side: side.subscriber.cluster.clear_log())
            self._execute(ENABLE)

    def _skip(self) -> None:
        # A parallel worker's error has no finish LSN. The manual's way is to fail again, spooled.
        if self.scenario.subscription.streaming == "parallel":
            self._execute(f"{SET_STREAMING.format('on')}; {ENABLE}")
            self._catch_up()
            self._stop()
            self._execute(SET_STREAMING.format("parallel"))

        def skip(side: _Side) -> None:
            if finish := side.subscriber.failed_at():
                side.subscriber.cluster.execute(SKIP.format(finish))

        self._each(self._live, skip)

    def _crash(self, side: _Side) -> None:
        # Which commits a crash undoes would otherwise depend on the WAL writer's timing.
        side.subscriber.cluster.mark()
        self._set_log_aside(side)
        side.subscriber.cluster.stop()

    def _recover(self, side: _Side) -> None:
        try:
            side.subscriber.recover()
        except ServerError:
            if side.subscriber.cluster.running:
                raise
            self._end(side, crash=f"in recovery: {crash_reason(side.subscriber.cluster.log())}")

    def _stop(self) -> None:
        self._wait(lambda side, seconds: side.subscriber.stop_workers(seconds))
        self._await_release()

    def _await_release(self) -> None:
        for side in self._live:
            if not side.publisher.await_release(side.slot, _BASE_PATIENCE):
                raise ServerError(f"a walsender of the {side.publisher.cluster.name} never left")

    def _execute(self, statement: str) -> None:
        def execute(side: _Side) -> None:
            side.subscriber.cluster.execute(statement)

        self._each(self._live, execute)

    def _set_log_aside(self, side: _Side) -> None:
        logged = from_log(side.subscriber.cluster, side.publisher.timeline(self._shared))
        side.earlier += (self._settled(side, logged),)
        side.went_parallel |= _PARALLEL in side.subscriber.cluster.log()

    def _settled(self, side: _Side, seen: Observation) -> Observation:
        """Timing decides if a transaction that is sent again is streamed, which CONTEXT shows."""
        if seen.error and side.earlier and self.scenario.subscription.streaming == "parallel":
            context = re.sub(r", finished at .*", "", seen.error.context)
            return replace(seen, error=replace(seen.error, context=context))
        return seen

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
            waited = 0 if self.base.observation else time.monotonic() - start
            allowed = self.grace + _SLOWDOWN * waited
            if not done(side, _BASE_PATIENCE if side is self.base else allowed):
                self._end(side, hang=side.subscriber.activity())

        for side in self._live:
            self._guarded(side, partial(wait_for, side))

    def _observe(self, side: _Side) -> None:
        seen = observe(side.subscriber, self.scenario, side.publisher.timeline(self._shared))
        seen = self._settled(side, seen)
        side.observation = replace(seen, delivery=self._delivery(side), earlier=side.earlier)
        if seen.error and side is self.base:
            side.subscriber.require_resources(seen.error.sqlstate, seen.error.message)

    def _delivery(self, side: _Side) -> str:
        share = side.publisher.streamed_share(side.slot)
        if 0 < share < 1:
            return "mixed"
        # A parallel worker's error can end the walsender before it has counted its first block.
        if side.went_parallel or _PARALLEL in side.subscriber.cluster.log():
            return "parallel"
        return "spooled" if share else "plain"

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
        logged = replace(logged, error=error or logged.error, earlier=side.earlier)
        side.observation = replace(logged, crash=crash, hang=hang, backtrace=backtrace)
        side.subscriber.spoil()
        # A publisher that outlives its case can hold an open transaction or a stuck walsender.
        if not crash or all(other.publisher is not side.publisher for other in self._live):
            side.publisher.spoil()
