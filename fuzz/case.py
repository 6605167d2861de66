"""Taking the base and the candidate through one scenario, in step with each other."""

import re
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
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
from flushcheck.postgres.log import Entry, crash_reason

_BASE_PATIENCE = 60.0
# The candidate hangs if it needs this many times as long as the base, and the grace besides.
_SLOWDOWN = 10
_PARALLEL = "[logical replication parallel worker|"


@dataclass
class Side:
    publisher: Publisher
    subscriber: Subscriber
    slot: str = ""
    earlier: tuple[Observation, ...] = ()
    went_parallel: bool = False
    # Set as soon as the side has nothing more to do.
    observation: Observation | None = None


@dataclass
class Case:
    scenario: Scenario
    base: Side
    candidate: Side
    pool: ThreadPoolExecutor
    grace: float
    backtrace: bool

    @property
    def _shared(self) -> bool:
        return self.base.publisher is self.candidate.publisher

    @property
    def _live(self) -> list[Side]:
        return [side for side in (self.base, self.candidate) if side.observation is None]

    @property
    def _senders(self) -> list[Side]:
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

    def _set_up(self, side: Side, node: Node) -> None:
        node.reset(dump_core=self.backtrace)
        if node is side.publisher:
            side.publisher.set_up(self.scenario)
        else:
            side.subscriber.set_up(self.scenario, is_candidate=side is self.candidate)

    def _create_slot(self, side: Side) -> None:
        side.slot = side.publisher.create_slot(self.scenario.subscription.two_phase)

    def _subscribe(self, side: Side) -> None:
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

        def skip(side: Side) -> None:
            if finish := side.subscriber.failed_at():
                side.subscriber.cluster.execute(SKIP.format(finish))

        self._each(self._live, skip)

    def _crash(self, side: Side) -> None:
        # Which commits a crash undoes would otherwise depend on the WAL writer's timing.
        side.subscriber.cluster.mark()
        self._set_log_aside(side)
        side.subscriber.cluster.stop()

    def _recover(self, side: Side) -> None:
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
        def execute(side: Side) -> None:
            side.subscriber.cluster.execute(statement)

        self._each(self._live, execute)

    def _set_log_aside(self, side: Side) -> None:
        logged = from_log(side.subscriber.cluster, side.publisher.timeline(self._shared))
        side.earlier += (self._settled(side, logged),)
        side.went_parallel |= _PARALLEL in side.subscriber.cluster.log()

    def _settled(self, side: Side, seen: Observation) -> Observation:
        """Timing decides if a transaction that is sent again is streamed, which CONTEXT shows."""
        if seen.error and side.earlier and self.scenario.subscription.streaming == "parallel":
            context = re.sub(r", finished at .*", "", seen.error.context)
            return replace(seen, error=replace(seen.error, context=context))
        return seen

    def _catch_up(self) -> None:
        marks: dict[Publisher, str] = {}

        def mark(side: Side) -> None:
            marks[side.publisher] = side.publisher.cluster.mark()

        for side in self._senders:
            self._guarded(side, partial(mark, side))
        self._wait(lambda side, seconds: side.subscriber.catch_up(marks[side.publisher], seconds))

    def _wait(self, done: Callable[[Side, float], bool]) -> None:
        """Wait for the base first: how long it takes tells how busy the machine is."""
        start = time.monotonic()

        def wait_for(side: Side) -> None:
            waited = 0 if self.base.observation else time.monotonic() - start
            allowed = self.grace + _SLOWDOWN * waited
            if not done(side, _BASE_PATIENCE if side is self.base else allowed):
                self._end(side, hang=side.subscriber.activity())

        for side in self._live:
            self._guarded(side, partial(wait_for, side))

    def _observe(self, side: Side) -> None:
        seen = observe(side.subscriber, self.scenario, side.publisher.timeline(self._shared))
        seen = self._settled(side, seen)
        side.observation = replace(seen, delivery=self._delivery(side), earlier=side.earlier)
        if seen.error and side is self.base:
            side.subscriber.require_resources(seen.error.sqlstate, seen.error.message)

    def _delivery(self, side: Side) -> str:
        share = side.publisher.streamed_share(side.slot)
        if 0 < share < 1:
            return "mixed"
        # A parallel worker's error can end the walsender before it has counted its first block.
        if side.went_parallel or _PARALLEL in side.subscriber.cluster.log():
            return "parallel"
        return "spooled" if share else "plain"

    def _each(self, sides: Iterable[Side], action: Callable[[Side], None]) -> None:
        self._together([(side, partial(action, side)) for side in sides])

    def _together(self, work: Sequence[tuple[Side, Callable[[], None]]]) -> None:
        futures = [self.pool.submit(action) for _, action in work]
        wait(futures)
        # The base's failures come first, so that a bad scenario is never the candidate's fault.
        for wanted in self._live:
            for (side, _), future in zip(work, futures, strict=True):
                if side is wanted:
                    self._guarded(side, future.result)

    def _guarded(self, side: Side, action: Callable[[], None]) -> None:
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

    def _crashed(self, side: Side, error: Exception) -> None:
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
        side: Side,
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
