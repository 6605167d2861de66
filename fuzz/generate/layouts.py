"""Strategies for tables and options."""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto

from hypothesis import strategies as st
from hypothesis.strategies import SearchStrategy

from flushcheck.fuzz.abilities import Abilities
from flushcheck.fuzz.feature import Feature
from flushcheck.fuzz.features import CODE_GROUPS, PLAIN_GROUPS
from flushcheck.fuzz.generate.shapes import flag, most_of, mostly
from flushcheck.fuzz.limits import Limit
from flushcheck.fuzz.plan import SMALLEST_DECODING_KILOBYTES, Layout
from flushcheck.fuzz.replication import THROUGH_FILE
from flushcheck.fuzz.scenario import Origin, Streaming, Subscription
from flushcheck.fuzz.schema import PARTITIONINGS, Identity, TablePlan, Use
from flushcheck.fuzz.swarm import Swarm

_MODES: Sequence[Streaming] = ("on", "parallel", "on", "parallel", "parallel")
_ORIGINS: Sequence[Origin] = ("any", "any", "any", "none")
_IDENTITIES = (Identity.PRIMARY_KEY, *Identity)
_TABLES = 7


class Purpose(Enum):
    """All but the first need servers or tables that only one case can use."""

    MANY_CASES = auto()
    DOWNSTREAM = auto()
    SYNC = auto()


def layouts(swarm: Swarm, abilities: Abilities, purpose: Purpose) -> SearchStrategy[Layout]:
    mode: Streaming = swarm.deal("mode", _MODES) if swarm.complicates(0.7) else "off"
    count = _TABLES if purpose is Purpose.MANY_CASES else 2
    tables = [_table(swarm, _features(swarm, abilities, mode, purpose)) for _ in range(count)]
    if purpose is Purpose.SYNC:
        tables = [each.map(lambda t: replace(t, identity=Identity.PRIMARY_KEY)) for each in tables]
    settings: list[tuple[str, str | int]] = [("wal_level", "logical")] if swarm.adds(0.05) else []
    settings += THROUGH_FILE.items() if mode == "parallel" and swarm.adds(0.15) else []
    cascade = swarm.deal("origin", _ORIGINS) if purpose is Purpose.DOWNSTREAM else None
    return st.builds(
        Layout,
        table_plans=st.tuples(*tables),
        subscription=st.builds(
            Subscription,
            streaming=mostly(mode, "off"),
            binary=flag(swarm.adds(0.3)),
            # A table cannot join a subscription that has two_phase.
            two_phase=flag(purpose is not Purpose.SYNC and swarm.has(0.5)),
            run_as_owner=flag(swarm.adds(0.25)),
        ),
        decoding_kilobytes=mostly(512 if swarm.adds(0.25) else 64, SMALLEST_DECODING_KILOBYTES),
        subscriber_settings=most_of([st.just(setting) for setting in settings]),
        limits=most_of([_small(limit) for limit in abilities.limits if swarm.has(0.3)]),
        all_limits=st.just(abilities.limits),
        patched_publisher=flag(abilities.patched_publisher and swarm.has(0.35)),
        cascade=mostly(cascade, None),
        standby=flag(purpose is Purpose.DOWNSTREAM),
    )


def _small(limit: Limit) -> SearchStrategy[tuple[Limit, int]]:
    reach = max(6, limit.default // 200)
    return st.tuples(st.just(limit), st.integers(limit.lowest, limit.lowest + reach))


def _features(
    swarm: Swarm, abilities: Abilities, mode: Streaming, purpose: Purpose
) -> list[Feature]:
    # A round of one case is dear, and should not go to tables that may never see a batch.
    share = 1.0 if purpose is Purpose.MANY_CASES else 0.3
    coded = [group for group, chance in CODE_GROUPS if swarm.complicates(chance * share)]
    # Whatever else keeps a table out of batches, or stops apply, would hide what its code does.
    share *= 0.5 if coded else 1.0
    groups = [group for group, chance in PLAIN_GROUPS if swarm.adds(chance * share)] + coded
    dealt = [swarm.deal(group[0].name, group) for group in groups]
    return [
        feature
        for feature in dealt
        if feature.since <= abilities.major
        and not (feature.forbids_parallel and mode == "parallel")
    ]


def _table(swarm: Swarm, features: Sequence[Feature]) -> SearchStrategy[TablePlan]:
    partitioning = swarm.deal("partitioning", PARTITIONINGS) if swarm.complicates(0.25) else None
    leaves = st.sampled_from([None, 0, 1]) if partitioning else st.none()
    return st.builds(
        TablePlan,
        uses=most_of([st.builds(Use, st.just(feature), leaves) for feature in features]),
        partitioning=mostly(partitioning, None),
        identity=mostly(swarm.deal("identity", _IDENTITIES) if swarm.has(0.6) else None, None),
        awaits_column=flag(swarm.adds(0.4)),
    )
