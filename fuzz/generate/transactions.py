"""Strategies for the publisher's transactions."""

from dataclasses import dataclass

from hypothesis import strategies as st
from hypothesis.strategies import SearchStrategy

from flushcheck.fuzz.generate.shapes import any_of, flag, most_of, now_and_then, tuples
from flushcheck.fuzz.plan import Layout
from flushcheck.fuzz.rows import Key, Text
from flushcheck.fuzz.script import Ending
from flushcheck.fuzz.steps import (
    BYTE_LIMIT,
    ROW_LIMIT,
    Action,
    Alter,
    Alteration,
    Alternate,
    Control,
    Delete,
    Insert,
    Run,
    Scatter,
    Subtransaction,
    Transaction,
    Truncate,
    Update,
)
from flushcheck.fuzz.swarm import Swarm

TABLE = st.integers(0, 2)
# None is the table that was written last.
_RECENT_TABLE = st.sampled_from([None, None, None, 0, 1, 2])
_AGE = st.integers(0, 3)
# NULL; a fifth of a page; compressed in line; out of line; beyond a page; beyond the byte limit.
_TEXTS = (
    Text(None),
    Text(1400),
    Text(9000),
    Text(3200, compressible=False),
    Text(9600, compressible=False),
    Text(BYTE_LIMIT),
)
_ENDINGS = (
    Ending.COMMIT_PREPARED,
    Ending.ROLLBACK,
    Ending.ROLLBACK_PREPARED,
    Ending.COMMIT_PREPARED,
)
_SUBTRANSACTION_END = st.sampled_from([Control.RELEASE, Control.ROLLBACK_TO, Control.ROLLBACK_TO])
_DELETE = st.builds(Delete, _RECENT_TABLE, _AGE)
_TRUNCATE = st.builds(Truncate, _RECENT_TABLE)
_GOOD_ROWS = most_of([st.just((table, Key.FRESH)) for table in range(3)])
_LASTING = Alteration.MOVE_COLUMN


@dataclass(frozen=True)
class Offer:
    """What the transactions of a few cases may hold."""

    actions: SearchStrategy[Action]
    endings: SearchStrategy[Ending]

    def transactions(self, most_steps: int) -> SearchStrategy[Transaction]:
        return st.builds(Transaction, tuples(self.actions, 1, most_steps), self.endings)


def offer(swarm: Swarm, layout: Layout, invites_errors: bool, is_last: bool) -> Offer:
    """Only a layout's last workload may leave its tables changed."""
    texts = [swarm.deal("text", _TEXTS)] if swarm.adds(0.4) else []
    keys: list[Key] = []
    if invites_errors:
        refused = [v for plan in layout.table_plans for f in plan.features for v in f.refuses]
        keys += [*(v for v in refused if isinstance(v, Key)), swarm.deal("key", list(Key)[1:])]
        texts += [value for value in refused if isinstance(value, Text)]
    streams = layout.subscription.streaming != "off"
    changes = _changes(swarm, now_and_then(Key.FRESH, keys), now_and_then(Text(), texts), is_last)
    ending = swarm.deal("ending", _ENDINGS) if swarm.offers("prepare", 0.4) else Ending.COMMIT
    endings = st.sampled_from([Ending.COMMIT, ending])
    actions = [changes, changes, changes, changes]
    if swarm.offers("overflow", 0.7 if streams else 0.1):
        actions.append(st.just(Control.OVERFLOW))
    if swarm.offers("savepoint", 0.4 if streams else 0.1):
        inside = tuples(changes, 1, 3)
        actions.append(st.builds(Subtransaction, inside, flag(streams), _SUBTRANSACTION_END))
    if keys and swarm.offers("switch", 0.4):
        # Which of several bad rows is reported shows the order in which they were applied.
        bad = tuples(st.tuples(TABLE, st.sampled_from([Key.FRESH, *keys])), 2, 8)
        actions += [st.builds(Scatter, st.builds(tuple.__add__, _GOOD_ROWS, bad))] * 3
    if swarm.adds(0.15):
        actions.append(st.sampled_from(Control))
    if swarm.adds(0.15):
        # New keys only: a key that the open transaction holds would deadlock the subscriber.
        others = st.builds(Run, TABLE, st.integers(1, 6), st.just(Text()))
        inner = tuples(others | st.just(Control.OVERFLOW), 1, 3)
        actions.append(st.builds(Transaction, inner, endings))
    return Offer(any_of(actions), endings)


def _changes(
    swarm: Swarm, keys: SearchStrategy[Key], texts: SearchStrategy[Text], is_last: bool
) -> SearchStrategy[Action]:
    inserts: SearchStrategy[Action] = st.builds(Insert, TABLE, tuples(st.tuples(keys, texts), 1, 9))
    turns = st.integers(1, ROW_LIMIT // 2 + 20 if swarm.has(0.05) else 8)
    alterations = st.sampled_from([each for each in Alteration if is_last or each is not _LASTING])
    others: list[tuple[str, float, SearchStrategy[Action]]] = [
        ("commit", 0.25, st.builds(Run, TABLE, st.integers(1, 30), texts, flag(swarm.has(0.15)))),
        ("limit", 0.06, _RUNS_NEAR_A_LIMIT),
        ("switch", 0.2, st.builds(Alternate, turns)),
        ("switch", 0.2, st.builds(Scatter, tuples(st.tuples(TABLE, keys), 4, 12))),
        ("update", 0.3, st.builds(Update, _RECENT_TABLE, _AGE, keys | texts)),
        ("delete", 0.2, _DELETE),
        ("truncate", 0.06, _TRUNCATE),
        ("ddl", 0.4 if is_last else 0.1, st.builds(Alter, _RECENT_TABLE, alterations)),
    ]
    offered = [step for reason, chance, step in others if swarm.offers(reason, chance)]
    return any_of([*[inserts] * max(len(offered), 2), *offered])


def _run_near_a_limit(table: int, width: int, batches: int, beyond: int, copy: bool) -> Run:
    per_batch = BYTE_LIMIT // width if width else ROW_LIMIT
    return Run(table, per_batch * batches + beyond, Text(width), copy and not width)


_RUNS_NEAR_A_LIMIT = st.builds(
    _run_near_a_limit,
    TABLE,
    st.sampled_from([0, 120, 1400, 9000]),
    st.integers(1, 2),
    st.integers(-3, 4),
    st.booleans(),
)
