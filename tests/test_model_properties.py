"""For any stream, the batching model does what the single-row model does, and needs every rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pytest
from hypothesis import HealthCheck, Phase, find, given, reject, seed, settings
from hypothesis import strategies as st

from flushcheck.model import (
    TOP_LEVEL,
    Action,
    Batching,
    Begin,
    Change,
    Commit,
    CommitPrepared,
    Delete,
    Delivery,
    Insert,
    Message,
    Other,
    OutOfScope,
    Prediction,
    Prepare,
    Relation,
    RollbackPrepared,
    Row,
    Rule,
    StreamAbort,
    StreamStart,
    StreamStop,
    Truncate,
    Update,
    predict,
    predict_single_row,
)

TABLES = ("a", "b", "leaf1", "leaf2", "watcher", "manual", "locked")
RELATIONS = (
    Relation("a", rows=(Row("local", 0, keys=frozenset({0})),)),
    Relation("b"),
    Relation("leaf1", partition_of="parent"),
    Relation("leaf2", partition_of="parent"),
    Relation("watcher", observes=("a", "leaf1", "watcher")),
    Relation("manual", batchable=False),
    Relation("locked", error="42501"),
)
QUICK = settings(
    max_examples=300, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)


@dataclass
class StreamDrawer:
    """Draws well-formed streams. Most rows are harmless, so that streams get past the first few."""

    draw: st.DrawFn
    serial: int = 0

    def row(self) -> Row:
        self.serial += 1
        kind = self.draw(st.integers(0, 24))
        keys = {self.serial, self.serial - 2} if kind == 23 else {self.serial}
        error = "23514" if kind == 24 else None
        return Row(self.serial, self.serial, 1 + kind % 3, frozenset(keys), error)

    def changes(self, xid: int, subxid: int) -> list[Change]:
        choices = st.sampled_from(("a",) * 4 + TABLES[:-1] * 2 + TABLES)
        tables = self.draw(st.lists(choices, min_size=1, max_size=2))
        length = self.draw(st.integers(1, 6))
        run: list[Change] = [
            Insert(xid, tables[i % len(tables)], self.row(), subxid) for i in range(length)
        ]
        recent = self.serial - self.draw(st.integers(0, 2))
        others: list[list[Change]] = [
            [],
            [],
            [Update(xid, tables[0], recent, self.row(), subxid)],
            [Delete(xid, tables[0], recent, subxid)],
            [Truncate(xid, tuple(tables), subxid)],
            [Other(xid, subxid)],
        ]
        return run + self.draw(st.sampled_from(others))

    def block(self, xid: int, delivery: Delivery, stack: list[int]) -> list[Message]:
        """One stream block, and perhaps an abort. `stack` holds the open subtransactions."""
        messages: list[Message] = [StreamStart(xid, delivery)]
        for _ in range(self.draw(st.integers(1, 3))):
            del stack[self.draw(st.integers(1, len(stack))) :]
            if self.draw(st.booleans()):
                stack.append(self.serial + 1)
            messages += self.changes(xid, stack[-1])
        messages.append(StreamStop(xid))
        if len(stack) > 1 and self.draw(st.booleans()):
            messages.append(StreamAbort(xid, stack.pop()))
        return messages

    def transaction(self, xid: int) -> list[Sequence[Message]]:
        """The parts of a transaction, between which others may come."""
        delivery = self.draw(st.sampled_from(Delivery))
        endings: list[list[Message]] = [
            [Commit(xid)],
            [Prepare(xid), CommitPrepared(xid)],
            [Prepare(xid), RollbackPrepared(xid)],
        ]
        if delivery is Delivery.PLAIN:
            end, *later = self.draw(st.sampled_from(endings))
            return [
                [Begin(xid), *self.changes(xid, TOP_LEVEL), *self.changes(xid, TOP_LEVEL), end],
                later,
            ]
        stack = [TOP_LEVEL]
        blocks = [self.block(xid, delivery, stack) for _ in range(self.draw(st.integers(1, 2)))]
        endings.append([StreamAbort(xid)])
        ending = self.draw(st.sampled_from(endings))
        return [*blocks, *([message] for message in ending)]


@st.composite
def streams(draw: st.DrawFn) -> list[Message]:
    drawer = StreamDrawer(draw)
    pending = [drawer.transaction(xid) for xid in range(1, draw(st.integers(1, 3)) + 1)]
    messages: list[Message] = []
    while pending := [parts for parts in pending if parts]:
        messages += pending[draw(st.integers(0, len(pending) - 1))].pop(0)
    return messages


batchings = st.builds(Batching, st.integers(1, 6), st.integers(1, 12), st.booleans())


def predicted(messages: list[Message], batching: Batching) -> Prediction:
    try:
        return predict(RELATIONS, messages, batching)
    except OutOfScope:
        reject()


@seed(1)
@QUICK
@given(streams(), batchings)
def test_batching_is_invisible(messages: list[Message], batching: Batching) -> None:
    batched = predicted(messages, batching)
    assert replace(batched, batches=()) == predict_single_row(RELATIONS, messages)


@seed(2)
@QUICK
@given(streams(), batchings)
def test_batches_keep_to_the_limits_and_to_eligible_tables(
    messages: list[Message], batching: Batching
) -> None:
    targets = {relation.name: relation.target for relation in RELATIONS}
    for batch in predicted(messages, batching).batches:
        inserts = [m for lsn in batch.lsns if isinstance(m := messages[lsn - 1], Insert)]
        assert 1 <= len(inserts) == len(batch.lsns) <= batching.max_rows
        assert sum(insert.row.size for insert in inserts[:-1]) < batching.max_bytes
        assert len({insert.xid for insert in inserts}) == 1
        written = {targets[insert.relation] for insert in inserts}
        assert written <= {"a", "b", "parent"}
        assert batching.across_relations or len(written) == 1


@pytest.mark.parametrize("reason", [Action(rule) for rule in Rule if rule.startswith("Flush")])
def test_the_drawn_streams_reach_every_flush(reason: Action) -> None:
    find(
        st.tuples(streams(), batchings),
        lambda case: any(batch.reason is reason for batch in predicted(*case).batches),
        settings=settings(QUICK, max_examples=2000, derandomize=True, phases=[Phase.generate]),
    )
