"""Everything that the generator can draw is valid SQL, and the model agrees with the base."""

from collections import Counter
from dataclasses import replace

import pytest

from flushcheck.fuzz import generate, oracle
from flushcheck.fuzz.abilities import Abilities
from flushcheck.fuzz.compare import base_fault, first_difference
from flushcheck.fuzz.features import FEATURES
from flushcheck.fuzz.limits import Limit
from flushcheck.fuzz.plan import Plan
from flushcheck.fuzz.rows import Key, Text
from flushcheck.fuzz.schema import PARTITIONINGS, Identity, TablePlan, Use
from flushcheck.fuzz.search import explore
from flushcheck.fuzz.steps import Delete, Insert, Run, Transaction, Update
from flushcheck.fuzz.swarm import Swarm

WORKLOAD = (
    Transaction((Run(0, 4, Text(), copy=True), Update(0, 0, Text(1400)), Delete(0, 1))),
    Transaction((Insert(0, tuple((key, Text()) for key in Key)),)),
)


def assert_sound(testbed, plan):
    outcome = testbed.run(plan.scenario)
    assert outcome.base.received_changes
    assert base_fault(outcome.base) is None
    assert first_difference(outcome.base, outcome.candidate) is None
    if oracle.in_scope(plan):
        assert oracle.mismatch(plan, outcome.base) is None


@pytest.mark.parametrize("name", FEATURES)
def test_each_feature_on_a_table_and_on_a_partition(testbed, name):
    assert_sound(testbed, Plan((TablePlan((Use(FEATURES[name]),), local_keys=(8,)),), WORKLOAD))
    assert_sound(testbed, Plan((TablePlan((Use(FEATURES[name], 1),), PARTITIONINGS[4]),), WORKLOAD))


@pytest.mark.parametrize("partitioning", PARTITIONINGS, ids=lambda each: each.name)
@pytest.mark.parametrize("identity", Identity)
def test_each_partitioning_with_each_identity(testbed, partitioning, identity):
    assert_sound(testbed, Plan((TablePlan((), partitioning, identity, (8,)),), WORKLOAD))


def test_the_model_check_can_fail(testbed):
    plan = Plan((TablePlan((Use(FEATURES["unique"]),)),), WORKLOAD)
    base = testbed.run(plan.scenario).base
    assert oracle.in_scope(plan)
    assert "predicts 23505" in oracle.mismatch(plan, replace(base, error=None))
    emptied = {"t1": replace(base.tables["t1"], rows=Counter())}
    assert "other rows" in oracle.mismatch(plan, replace(base, tables=emptied))


def drawn(seed, rounds, abilities):
    swarm, plans = Swarm(seed), []
    for _ in range(rounds):
        explore(generate.plans(swarm, abilities), swarm.random.getrandbits(64), plans.append)
    return plans


def test_a_seed_fixes_the_cases():
    first, again, other = ([p.scenario for p in drawn(n, 3, Abilities())] for n in (1, 1, 2))
    assert first == again != other


def test_only_what_the_servers_have_is_drawn():
    limit = Limit("batch_rows", lowest=1, default=1000)
    scenarios = [plan.scenario for plan in drawn(1, 200, Abilities(major=17, limits=(limit,)))]
    assert not any("VIRTUAL" in s.to_toml() or s.patched_publisher for s in scenarios)
    assert any(s.candidate_settings.get("batch_rows") == 2 for s in scenarios)
