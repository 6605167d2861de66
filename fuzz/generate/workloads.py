"""Strategies for whole workloads: transactions, and what happens to the subscriber meanwhile."""

from typing import Literal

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
    Series,
    Sync,
)
from flushcheck.fuzz.features import FEATURES
from flushcheck.fuzz.generate.layouts import LEAF
from flushcheck.fuzz.generate.shapes import flag, most_of, mostly, tuples
from flushcheck.fuzz.generate.transactions import SCATTER, Offer, offer
from flushcheck.fuzz.plan import Layout, Workload
from flushcheck.fuzz.scenario import Event
from flushcheck.fuzz.schema import Use
from flushcheck.fuzz.steps import Action, Alternate, Transaction
from flushcheck.fuzz.swarm import Swarm

Trouble = Literal["keys", "lock", "stream", "conflict"]
_LATE_FEATURES = [feature for feature in FEATURES.values() if feature.can_come_late]
# A restart of a server costs as much as ten cases.
_BLOWS: list[Event | None] = [
    *("terminate", "cancel", "disconnect") * 3,
    *("crash", "restart_publisher"),
]
_KEYS = st.builds(
    Keys, st.lists(st.integers(0, 7), min_size=1, max_size=3, unique=True).map(sorted).map(tuple)
)
# Only a downstream server can tell in which order these were written.
_SCATTERED = st.builds(Transaction, st.tuples(SCATTER | st.builds(Alternate, st.integers(2, 5))))
_COMMITS = st.tuples(*[st.sampled_from([False, False, False, True])] * 3)


def ordinary(swarm: Swarm, layout: Layout, invites_errors: bool) -> SearchStrategy[Workload]:
    """Apply stops at its first error, so rows that invite one come in the last transaction."""
    offered = offer(swarm, layout)
    if invites_errors:
        first = tuples(offered.transactions(4), 0, int(swarm.has(0.3)))
        return st.builds(Workload, first, after=most_of([offered.with_bad_rows(swarm)]))
    # A step costs little beside the barriers and the observation of its case.
    return st.builds(Workload, tuples(offered.transactions(8), 2, 3))


def eventful(swarm: Swarm, layout: Layout, kind: Trouble) -> SearchStrategy[Workload]:
    offered = offer(swarm, layout)
    return _around(offered, _episode(swarm, offered, kind))


def final(swarm: Swarm, layout: Layout) -> SearchStrategy[Workload]:
    """Only a layout's last workload may leave its tables changed, so it changes several."""
    offered = offer(swarm, layout)
    if swarm.deal("long", (True, *[False] * 5)):
        return _around(offered, st.just(Long()))
    actions = tuples(offered.actions, 0, 2)
    *first, last = (
        st.builds(Definition, st.builds(Use, st.just(swarm.deal("late", _LATE_FEATURES)), LEAF))
        for _ in range(3)
    )
    between = [st.builds(Between, st.just(n), work, actions) for n, work in enumerate(first)]
    held = _held(swarm, 2, last, actions, None)
    return _around(offered, st.builds(Series, most_of([*between, held])))


def synchronising(swarm: Swarm, layout: Layout) -> SearchStrategy[Workload]:
    offered = offer(swarm, layout)
    return _around(offered, st.builds(Sync, tuples(offered.transactions(6), 0, 2)))


def full(swarm: Swarm, layout: Layout) -> SearchStrategy[Workload]:
    """For a layout's only case."""
    few = tuples(offer(swarm, layout).transactions(6), 2, 5)
    return st.builds(Workload, tuples(_SCATTERED, 8, 16), after=few)


def _around(offered: Offer, episode: SearchStrategy[Action]) -> SearchStrategy[Workload]:
    few = tuples(offered.transactions(3), 0, 1)
    optional = most_of([episode]).map(lambda kept: kept[0] if kept else None)
    return st.builds(Workload, few, optional, few)


def _episode(swarm: Swarm, offered: Offer, kind: Trouble) -> SearchStrategy[Action]:
    actions = tuples(offered.actions, 0, 2)
    if kind == "conflict":
        way_out = swarm.prefers({"skip": 1.0, "enable": 1.0})
        return st.builds(Between, st.just(0), _KEYS, actions, mostly(way_out, None), st.booleans())
    if kind == "stream":
        event = mostly(swarm.deal("stream blow", [*_BLOWS, "enable", None]), None)
        return st.builds(MidStream, actions, event, actions, offered.endings)
    hold = _KEYS if kind == "keys" else st.builds(Lock, st.sampled_from([1, 3, 1, 0]))
    # Keys that are let go of have effects enough of their own.
    blows = [*_BLOWS, *[None] * (8 if kind == "keys" else 1)]
    return _held(swarm, 0, hold, actions, swarm.deal(f"{kind} blow", blows))


def _held(
    swarm: Swarm,
    table: int,
    hold: SearchStrategy[Keys | Lock | Definition],
    actions: SearchStrategy[tuple[Action, ...]],
    blow: Event | None,
) -> SearchStrategy[Action]:
    event, reloads = mostly(blow, None), flag(swarm.has(0.3))
    return st.builds(Held, st.just(table), hold, actions, actions, _COMMITS, event, reloads)
