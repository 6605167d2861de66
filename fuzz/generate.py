"""Hypothesis strategies for plans. The swarm says what is on offer, and Hypothesis draws."""

from collections.abc import Sequence
from typing import TypeVar

from hypothesis import strategies as st
from hypothesis.strategies import SearchStrategy

from flushcheck.fuzz.abilities import Abilities
from flushcheck.fuzz.features import CODE_GROUPS, PLAIN_GROUPS, Feature
from flushcheck.fuzz.limits import Limit
from flushcheck.fuzz.plan import SMALLEST_DECODING_KILOBYTES, Plan
from flushcheck.fuzz.replication import THROUGH_FILE
from flushcheck.fuzz.rows import Key, Text
from flushcheck.fuzz.scenario import Streaming, Subscription
from flushcheck.fuzz.schema import PARTITIONINGS, Identity, TablePlan, Use
from flushcheck.fuzz.script import Ending
from flushcheck.fuzz.steps import (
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

T = TypeVar("T")

# COPY's limits, which every batching patch so far has borrowed.
ROW_LIMIT = 1000
BYTE_LIMIT = 65536

_MODES: Sequence[Streaming] = ("on", "parallel", "on", "parallel", "parallel")
_TABLES = st.integers(0, 2)
# None is the table that was written last.
_RECENT_TABLES = st.sampled_from([None, None, None, 0, 1, 2])
_AGES = st.integers(0, 3)
# NULL; a fifth of a page; compressed in line; out of line; beyond a page; beyond the byte limit.
_TEXTS = (
    Text(None),
    Text(1400),
    Text(9000),
    Text(3200, compressible=False),
    Text(9600, compressible=False),
    Text(BYTE_LIMIT),
)


def plans(swarm: Swarm, abilities: Abilities) -> SearchStrategy[Plan]:
    swarm.next_round()
    mode: Streaming = swarm.deal("mode", _MODES) if swarm.complicates(0.7) else "off"
    ending = swarm.deal("ending", list(Ending)[1:]) if swarm.adds(0.5) else Ending.COMMIT
    tables = [_features(swarm, abilities) for _ in range(swarm.deal("tables", (1, 2, 3, 3)))]
    settings: list[tuple[str, str | int]] = [("wal_level", "logical")] if swarm.adds(0.08) else []
    settings += THROUGH_FILE.items() if mode == "parallel" and swarm.adds(0.2) else []
    return st.builds(
        Plan,
        table_plans=st.tuples(*(_table(swarm, features) for features in tables)),
        transactions=_workload(swarm, mode, ending, [f for table in tables for f in table]),
        subscription=st.builds(
            Subscription,
            streaming=_mostly(mode, "off"),
            binary=_flag(swarm.adds(0.3)),
            two_phase=_flag(swarm.has(0.9 if ending.prepares else 0.1)),
            run_as_owner=_flag(swarm.adds(0.25)),
        ),
        decoding_kilobytes=_mostly(512 if swarm.adds(0.3) else 64, SMALLEST_DECODING_KILOBYTES),
        subscriber_settings=_most_of([st.just(setting) for setting in settings]),
        limits=_most_of([_small(it) for it in abilities.limits if swarm.has(0.2)]),
        patched_publisher=_flag(abilities.patched_publisher and swarm.has(0.35)),
    )


def _mostly(value: T, plain: T) -> SearchStrategy[T]:
    """Nearly always the value, but it shrinks to the plain one."""
    if value == plain:
        return st.just(plain)
    return st.integers(0, 15).map(lambda number: value if number else plain)


def _flag(offered: bool) -> SearchStrategy[bool]:
    return _mostly(offered, False)


def _most_of(choices: Sequence[SearchStrategy[T]]) -> SearchStrategy[tuple[T, ...]]:
    pairs = st.tuples(*(st.tuples(_flag(True), choice) for choice in choices))
    return pairs.map(lambda drawn: tuple(value for kept, value in drawn if kept))


def _tuples(elements: SearchStrategy[T], fewest: int, most: int) -> SearchStrategy[tuple[T, ...]]:
    return st.lists(elements, min_size=fewest, max_size=most).map(tuple)


def _any_of(choices: Sequence[SearchStrategy[Action]]) -> SearchStrategy[Action]:
    """Unlike one_of, this neither flattens nor merges choices, so each keeps its share."""
    return st.sampled_from(choices).flatmap(lambda choice: choice)


def _small(limit: Limit) -> SearchStrategy[tuple[Limit, int]]:
    reach = max(6, limit.default // 200)
    return st.tuples(st.just(limit), st.integers(limit.lowest, limit.lowest + reach))


def _features(swarm: Swarm, abilities: Abilities) -> list[Feature]:
    groups = [group for group, chance in PLAIN_GROUPS if swarm.adds(chance)]
    groups += [group for group, chance in CODE_GROUPS if swarm.complicates(chance)]
    dealt = [swarm.deal(group[0].name, group) for group in groups]
    return [feature for feature in dealt if feature.since <= abilities.major]


def _table(swarm: Swarm, features: Sequence[Feature]) -> SearchStrategy[TablePlan]:
    partitioning = swarm.deal("partitioning", PARTITIONINGS) if swarm.complicates(0.25) else None
    leaves = st.sampled_from([None, 0, 1]) if partitioning else st.none()
    local_keys = st.lists(st.integers(1, 8), max_size=2 if swarm.adds(0.15) else 0, unique=True)
    return st.builds(
        TablePlan,
        uses=_most_of([st.builds(Use, st.just(feature), leaves) for feature in features]),
        partitioning=_mostly(partitioning, None),
        identity=_mostly(
            swarm.deal("identity", list(Identity)) if swarm.adds(0.35) else None, None
        ),
        local_keys=local_keys.map(tuple),
    )


def _workload(
    swarm: Swarm, mode: Streaming, ending: Ending, features: Sequence[Feature]
) -> SearchStrategy[tuple[Transaction, ...]]:
    """Apply stops at its first error, so rows that invite one come in the last transaction."""
    texts = [swarm.deal("text", _TEXTS) for _ in range(2) if swarm.adds(0.35)]
    refused = [value for feature in features for value in feature.refuses]
    keys = [value for value in refused if isinstance(value, Key)]
    keys.append(swarm.deal("key", list(Key)[1:]))
    endings = st.sampled_from([Ending.COMMIT, ending])
    calm = _transaction(swarm, mode, endings, [], texts)
    texts += [value for value in refused if isinstance(value, Text)]
    last = [_transaction(swarm, mode, endings, keys, texts)] if swarm.has(0.7) else []
    return st.builds(tuple.__add__, _tuples(calm, 0 if last else 1, 3), _most_of(last))


def _transaction(
    swarm: Swarm,
    mode: Streaming,
    endings: SearchStrategy[Ending],
    keys: Sequence[Key],
    texts: Sequence[Text],
) -> SearchStrategy[Transaction]:
    streams = mode != "off"
    changes = _changes(swarm, _odd(Key.FRESH, keys), _odd(Text(), texts))
    actions = [changes, changes, changes, changes]
    if swarm.has(0.9 if streams else 0.15):
        actions.append(st.just(Control.OVERFLOW))
    if swarm.adds(0.8 if streams else 0.2):
        ends = st.sampled_from([Control.RELEASE, Control.ROLLBACK_TO, Control.ROLLBACK_TO])
        actions += [st.builds(Subtransaction, _tuples(changes, 1, 3), _flag(streams), ends)] * 2
    if swarm.adds(0.15):
        actions.append(st.sampled_from(Control))
    if swarm.adds(0.15):
        # New keys only: a key that the open transaction holds would deadlock the subscriber.
        others = st.builds(Run, _TABLES, st.integers(1, 6), st.just(Text()))
        inner = _tuples(others | st.just(Control.OVERFLOW), 1, 3)
        actions.append(st.builds(Transaction, inner, endings))
    return st.builds(Transaction, _tuples(_any_of(actions), 1, 10), endings)


def _odd(plain: T, odd: Sequence[T]) -> SearchStrategy[T]:
    """One of the odd values a third of the time."""
    return st.sampled_from([*[plain] * max(2 * len(odd), 1), *odd])


def _changes(
    swarm: Swarm, keys: SearchStrategy[Key], texts: SearchStrategy[Text]
) -> SearchStrategy[Action]:
    inserts: SearchStrategy[Action] = st.builds(
        Insert, _TABLES, _tuples(st.tuples(keys, texts), 1, 9)
    )
    turns = st.integers(1, ROW_LIMIT // 2 + 20 if swarm.has(0.1) else 8)
    others: list[tuple[float, SearchStrategy[Action]]] = [
        (0.3, st.builds(Run, _TABLES, st.integers(1, 100), texts, st.booleans())),
        (0.2, _runs_near_a_limit()),
        (0.3, st.builds(Alternate, turns)),
        (0.3, st.builds(Scatter, _tuples(st.tuples(_TABLES, keys), 1, 20))),
        (0.4, st.builds(Update, _RECENT_TABLES, _AGES, keys | texts)),
        (0.3, st.builds(Delete, _RECENT_TABLES, _AGES)),
        (0.15, st.builds(Truncate, _RECENT_TABLES)),
        (0.25, st.builds(Alter, _RECENT_TABLES, st.sampled_from(Alteration))),
    ]
    offered = [step for chance, step in others if swarm.has(chance)]
    return _any_of([*[inserts] * max(len(offered), 2), *offered])


@st.composite
def _runs_near_a_limit(draw: st.DrawFn) -> Run:
    width = draw(st.sampled_from([0, 120, 1400, 9000]))
    per_batch = BYTE_LIMIT // width if width else ROW_LIMIT
    count = per_batch * draw(st.integers(1, 2)) + draw(st.integers(-3, 4))
    return Run(draw(_TABLES), count, Text(width), copy=not width and draw(st.booleans()))
