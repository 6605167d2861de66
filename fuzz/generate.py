"""Hypothesis strategies for plans.

Each round has its own random share of the features (swarm testing). A fault that needs few
features is then reached in a round that lacks those which trigger some shallower fault.
"""

from collections.abc import Sequence
from random import Random
from typing import TypeVar

from hypothesis import strategies as st
from hypothesis.strategies import SearchStrategy

from flushcheck.fuzz.abilities import Abilities, Limit
from flushcheck.fuzz.features import GROUPS, Feature
from flushcheck.fuzz.plan import SMALLEST_DECODING_KILOBYTES, Plan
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
    Subtransaction,
    Transaction,
    Truncate,
    Update,
)

T = TypeVar("T")

# COPY's limits, which every batching patch so far has borrowed.
ROW_LIMIT = 1000
BYTE_LIMIT = 65536

_TABLES = st.integers(0, 2)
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


class _Swarm:
    """Decides what a round includes. Everything it offers shrinks to the plainest choice."""

    def __init__(self, random: Random) -> None:
        self._random = random

    def has(self, chance: float) -> bool:
        return self._random.random() < chance

    def some(self, choices: Sequence[T], chance: float, most: int = 3) -> list[T]:
        """With the given chance, a few of the choices in their own order; otherwise none."""
        if not choices or not self.has(chance):
            return []
        count = self._random.randint(1, min(most, len(choices)))
        return [choices[n] for n in sorted(self._random.sample(range(len(choices)), count))]

    def either(self, plain: T, others: Sequence[T], chance: float) -> SearchStrategy[T]:
        chosen = self.some(others, chance)
        return st.sampled_from([plain, *chosen, *chosen])

    def flag(self, chance: float) -> SearchStrategy[bool]:
        return self.either(False, [True], chance)


def plans(random: Random, abilities: Abilities) -> SearchStrategy[Plan]:
    swarm = _Swarm(random)
    modes: Sequence[Streaming] = swarm.some(["on", "parallel"], 0.5, most=1)
    endings = [Ending.COMMIT, *swarm.some(list(Ending)[1:], 0.4)]
    prepares = any(ending.prepares for ending in endings)
    subscriptions = st.builds(
        Subscription,
        streaming=st.sampled_from(["off", *modes, *modes, *modes]),
        binary=swarm.flag(0.3),
        two_phase=swarm.flag(0.9 if prepares else 0.1),
        run_as_owner=swarm.flag(0.3),
    )
    transactions = _transactions(swarm, st.sampled_from(endings), streams=bool(modes))
    return st.builds(
        Plan,
        table_plans=_tuples(_tables(swarm, abilities), 1, 3 if swarm.has(0.5) else 1),
        transactions=_tuples(transactions, 1, 3),
        subscription=subscriptions,
        decoding_kilobytes=swarm.either(SMALLEST_DECODING_KILOBYTES, [512], 0.4),
        through_file=swarm.flag(0.25 if "parallel" in modes else 0),
        candidate_settings=_settings(swarm, abilities.limits),
        patched_publisher=swarm.flag(0.5 if abilities.patched_publisher else 0),
    )


def _tuples(elements: SearchStrategy[T], fewest: int, most: int) -> SearchStrategy[tuple[T, ...]]:
    return st.lists(elements, min_size=fewest, max_size=most).map(tuple)


def _settings(
    swarm: _Swarm, limits: Sequence[Limit]
) -> SearchStrategy[tuple[tuple[str, int], ...]]:
    def small(limit: Limit) -> SearchStrategy[tuple[str, int]]:
        reach = max(6, limit.default // 200)
        return st.tuples(st.just(limit.name), st.integers(limit.lowest, limit.lowest + reach))

    chosen = swarm.some(limits, 0.5)
    return _tuples(st.one_of(*map(small, chosen)), 0, 3) if chosen else st.just(())


def _tables(swarm: _Swarm, abilities: Abilities) -> SearchStrategy[TablePlan]:
    features: list[Feature] = []
    for group, chance in GROUPS:
        features += swarm.some([f for f in group if f.since <= abilities.major], chance)
    uses = st.builds(Use, st.sampled_from(features), st.none() | st.integers(0, 1))
    local_keys = st.lists(st.integers(1, 8), max_size=2 if swarm.has(0.35) else 0, unique=True)
    return st.builds(
        TablePlan,
        uses=_tuples(uses, 0, 6) if features else st.just(()),
        partitioning=swarm.either(None, PARTITIONINGS, 0.25),
        identity=swarm.either(None, list(Identity), 0.4),
        local_keys=local_keys.map(tuple),
    )


def _transactions(
    swarm: _Swarm, endings: SearchStrategy[Ending], streams: bool
) -> SearchStrategy[Transaction]:
    changes = _changes(swarm)
    actions = [changes, changes]
    if swarm.has(0.9 if streams else 0.1):
        actions.append(st.just(Control.OVERFLOW))
    if swarm.has(0.5 if streams else 0.2):
        ends = st.sampled_from([Control.RELEASE, Control.ROLLBACK_TO])
        actions.append(st.builds(Subtransaction, _tuples(changes, 1, 3), st.booleans(), ends))
    if swarm.has(0.2):
        actions.append(st.sampled_from(Control))
    if swarm.has(0.2):
        # New keys only: a key that the open transaction holds would deadlock the subscriber.
        others = st.builds(Run, _TABLES, st.integers(1, 6), st.just(Text())) | st.just(
            Control.OVERFLOW
        )
        actions.append(st.builds(Transaction, _tuples(others, 1, 3), endings))
    return st.builds(Transaction, _tuples(_weighted(actions), 1, 8), endings)


def _weighted(choices: Sequence[SearchStrategy[Action]]) -> SearchStrategy[Action]:
    """Unlike one_of, this doesn't flatten nested choices, so each keeps its share."""
    return st.sampled_from(choices).flatmap(lambda choice: choice)


def _changes(swarm: _Swarm) -> SearchStrategy[Action]:
    keys = st.sampled_from([Key.FRESH, Key.FRESH, *swarm.some(list(Key)[1:], 0.7, most=4)])
    texts = st.sampled_from([Text(), Text(), *swarm.some(_TEXTS, 0.4)])
    inserts: SearchStrategy[Action] = st.builds(
        Insert, _TABLES, _tuples(st.tuples(keys, texts), 1, 6)
    )
    others: list[tuple[float, SearchStrategy[Action]]] = [
        (0.3, st.builds(Run, _TABLES, st.integers(1, 40), texts, st.booleans())),
        (0.2, _runs_near_a_limit()),
        (0.2, st.builds(Alternate, st.integers(1, 12) | st.integers(1, ROW_LIMIT // 2 + 20))),
        (0.3, st.builds(Update, _TABLES, _AGES, keys | texts)),
        (0.3, st.builds(Delete, _TABLES, _AGES)),
        (0.15, st.builds(Truncate, _TABLES)),
        (0.2, st.builds(Alter, _TABLES, st.sampled_from(Alteration))),
    ]
    return _weighted([inserts, inserts, *(step for chance, step in others if swarm.has(chance))])


@st.composite
def _runs_near_a_limit(draw: st.DrawFn) -> Run:
    width = draw(st.sampled_from([0, 120, 1400, 9000]))
    per_batch = BYTE_LIMIT // width if width else ROW_LIMIT
    count = per_batch * draw(st.integers(1, 2)) + draw(st.integers(-3, 4))
    return Run(draw(_TABLES), count, Text(width), copy=not width and draw(st.booleans()))
