"""The base's servers or the candidate's, and what they have done so far in a case."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial

from flushcheck.fuzz.downstream import Downstream
from flushcheck.fuzz.normalise import Timeline
from flushcheck.fuzz.observation import Observation, Row
from flushcheck.fuzz.observe import Catalog, from_log
from flushcheck.fuzz.publisher import Publisher
from flushcheck.fuzz.scenario import Streaming
from flushcheck.fuzz.subscriber import Subscriber
from flushcheck.postgres.log import Entry

_PARALLEL = "[logical replication parallel worker|"


def _however_sent(entry: Entry, streaming: Streaming) -> Entry:
    """After a restart or a table's sync, timing decides how a transaction is delivered."""
    context = re.sub(r'(message type ")STREAM (COMMIT|PREPARE)"', r'\1\2"', entry.context)
    if streaming == "parallel":
        context = re.sub(r", finished at .*", "", context)
    return replace(entry, context=context)


@dataclass
class Link:
    """A subscriber and its publisher. This outlives a case if the subscription is left standing."""

    publisher: Publisher
    subscriber: Subscriber
    downstream: Downstream
    shares_publisher: bool
    streaming: Streaming
    slot: str = ""
    running: bool = False
    catalog: Catalog | None = None
    # The slot's counts of streamed and of all transactions, when the last case ended.
    sent: tuple[int, int] = (0, 0)


@dataclass
class Side:
    link: Link
    earlier: tuple[Observation, ...] = ()
    answers: dict[str, Counter[Row]] = field(default_factory=dict)
    memory: tuple[int, ...] = ()
    # Its workers have been struck, and new ones start once they have left.
    interrupted: bool = False
    # Set as soon as the side has nothing more to do.
    observation: Observation | None = None
    _went_parallel: bool = False
    # The log as it was when apply was last at rest with nothing in its way.
    _log_at_rest: str = ""

    @property
    def publisher(self) -> Publisher:
        return self.link.publisher

    @property
    def subscriber(self) -> Subscriber:
        return self.link.subscriber

    @property
    def timeline(self) -> Timeline:
        return self.publisher.timeline(self.link.shares_publisher)

    def logged(self, log: str | None = None) -> Observation:
        seen = from_log(self.subscriber.cluster.log() if log is None else log, self.timeline)
        if not (self.earlier or self.subscriber.syncs):
            return seen
        settled = partial(_however_sent, streaming=self.link.streaming)
        notices = Counter(map(settled, seen.notices.elements()))
        return replace(seen, error=seen.error and settled(seen.error), notices=notices)

    def note_rest(self) -> None:
        if not self.subscriber.holds_apply:
            self._log_at_rest = self.subscriber.cluster.log()

    def set_log_aside(self, interrupted: bool) -> None:
        """How far interrupted work got is chance. It is done and logged again, and counts then."""
        seen = whole = self.logged()
        if interrupted:
            seen = self.logged(self._log_at_rest)
            if whole.error and whole.error.sqlstate.startswith("XX"):
                seen = replace(seen, error=whole.error)
        self.earlier += (seen,)
        self._went_parallel |= _PARALLEL in self.subscriber.cluster.log()
        self._log_at_rest = ""
        self.subscriber.cluster.clear_log()

    def delivery(self) -> str:
        link = self.link
        if link.streaming == "off":
            return "plain"
        before, link.sent = link.sent, self.publisher.transactions_sent(link.slot)
        streamed, total = (now - then for then, now in zip(before, link.sent, strict=True))
        if 0 < streamed < total:
            return "mixed"
        # A parallel worker's error can end the walsender before it has counted its first block.
        if self._went_parallel or _PARALLEL in self.subscriber.cluster.log():
            return "parallel"
        if streamed <= 0:
            return "plain"
        return "parallel" if self.subscriber.has_parallel_worker() else "spooled"
