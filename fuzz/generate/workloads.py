"""Strategies for whole workloads: transactions, and what happens to the subscriber meanwhile."""

from hypothesis import strategies as st
from hypothesis.strategies import SearchStrategy

from flushcheck.fuzz.episodes import (
    Between,
    Definition,
    Held,
    Keys,
    Lock,
    Long,
    MidStream,
    Sync,
)
from flushcheck.fuzz.features import FEATURES
from flushcheck.fuzz.generate.shapes import flag, most_of, mostly, tuples
from flushcheck.fuzz.generate.transactions import Offer, offer
from flushcheck.fuzz.plan import Layout, Workload
from flushcheck.fuzz.scenario import Event
from flushcheck.fuzz.schema import Use
from flushcheck.fuzz.steps import Action, Alternate, Transaction
from flushcheck.fuzz.swarm import Swarm

_LATE_FEATURES = [feature for feature in FEATURES.values() if feature.can_come_late]
# A restart of a server costs as much as ten cases.
_BLOWS: list[Event | None] = [
    *("terminate", "cancel", "disconnect") * 3,
    *("crash", "restart_publisher"),
]
_KEYS = st.builds(
    Keys, st.lists(st.integers(0, 7), min_size=1, max_size=3, unique=True).map(sorted).map(tuple)
)
_LEAF = st.sampled_from([None, 0, 1])
_FIRST_TABLE = st.just(0)
_IN_TURN = st.builds(Transaction, st.tuples(st.builds(Alternate, st.integers(3, 8))))
_COMMITS = st.tuples(*[st.sampled_from([False, False, False, True])] * 3)


def ordinary(swarm: Swarm, layout: Layout, invites_errors: bool) -> SearchStrategy[Workload]:
    """Apply stops at its first error, so rows that invite one come in the last transaction."""
    offered, more = offer(swarm, layout), swarm.has(0.3)
    last = offered.with_bad_rows() if invites_errors else offered.transactions(6)
    return st.builds(Workload, tuples(offered.transactions(4), 0, int(more)), after=most_of([last]))


def eventful(swarm: Swarm, layout: Layout, is_last: bool) -> SearchStrategy[Workload]:
    """Only a layout's last workload may leave its tables changed."""
    offered = offer(swarm, layout)
    return _around(offered, _episode(swarm, offered, is_last))


def synchronising(swarm: Swarm, layout: Layout) -> SearchStrategy[Workload]:
    offered = offer(swarm, layout)
    return _around(offered, st.builds(Sync, tuples(offered.transactions(6), 0, 2)))


def full(swarm: Swarm, layout: Layout) -> SearchStrategy[Workload]:
    """For a layout's only case."""
    few = offer(swarm, layout).transactions(6)
    return st.builds(Workload, tuples(few, 2, 5), after=most_of([_IN_TURN]))


def _around(offered: Offer, episode: SearchStrategy[Action]) -> SearchStrategy[Workload]:
    few = tuples(offered.transactions(3), 0, 1)
    optional = most_of([episode]).map(lambda kept: kept[0] if kept else None)
    return st.builds(Workload, few, optional, few)


def _episode(swarm: Swarm, offered: Offer, is_last: bool) -> SearchStrategy[Action]:
    actions = tuples(offered.actions, 0, 2)
    kinds = ("late DDL", "held by DDL") * 3 + ("long",) if is_last else ()
    kind = swarm.deal(
        f"episode {is_last}", kinds or ("keys", "keys", "lock", "lock", "stream", "conflict")
    )
    if kind == "long":
        return st.just(Long())
    if kind == "conflict":
        way_out = swarm.prefers({"skip": 1.0, "enable": 1.5})
        return st.builds(
            Between, _FIRST_TABLE, _KEYS, actions, mostly(way_out, None), st.booleans()
        )
    if kind == "stream":
        event = mostly(swarm.deal("stream blow", [*_BLOWS, "enable", None]), None)
        return st.builds(MidStream, actions, event, actions, offered.endings)
    holds: SearchStrategy[Keys | Lock | Definition] = _KEYS
    if kind == "lock":
        holds = st.builds(Lock, st.integers(0, 3))
    elif kind != "keys":
        late = st.just(swarm.deal("late", _LATE_FEATURES))
        holds = st.builds(Definition, st.builds(Use, late, _LEAF))
    if kind == "late DDL":
        return st.builds(Between, _FIRST_TABLE, holds, actions)
    event = mostly(None if is_last else swarm.deal("blow", [*_BLOWS, *[None] * 5]), None)
    return st.builds(
        Held, _FIRST_TABLE, holds, actions, actions, _COMMITS, event, flag(swarm.has(0.2))
    )
