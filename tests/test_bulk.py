"""The copy and fdw paths: their contract, their servers, and the commands on them."""

import json
import subprocess
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flushcheck.errors import ScenarioError
from flushcheck.faults.catalogue import catalogue, faulty_sources
from flushcheck.fuzz import paths
from flushcheck.fuzz.abilities import Abilities
from flushcheck.fuzz.bulk import oracle
from flushcheck.fuzz.bulk.contract import breach
from flushcheck.fuzz.bulk.loads import Load, Plan, Way
from flushcheck.fuzz.bulk.rig import ROW_BY_ROW
from flushcheck.fuzz.bulk.target import Leaf, Target
from flushcheck.fuzz.judge import suspect
from flushcheck.fuzz.observation import Observation
from flushcheck.fuzz.paths.copy import CopyScenario
from flushcheck.fuzz.replay import Stored, load_all, regressions_folder
from flushcheck.fuzz.results import Verdict
from flushcheck.fuzz.rigs import Rigs
from flushcheck.fuzz.scenario import load
from flushcheck.fuzz.swarm import Swarm
from flushcheck.postgres.log import Entry
from flushcheck.report import files
from flushcheck.report.page import write_page
from flushcheck.report.run import Run
from flushcheck.report.scripts import scripts

BULK = ("copy", "fdw")
EXAMPLES = Path(__file__).parent.parent / "examples"


def failed(sqlstate, line, detail="", text=""):
    context = f"COPY t, line {line}{text}" if line else ""
    return Observation(error=Entry("", "ERROR", sqlstate, "refused", detail, "", context))


@pytest.mark.parametrize(
    ("singly", "batched", "allowed"),
    [
        (failed("23505", 2, text=': "2"'), failed("23505", 2), True),
        (failed("23505", 2), failed("23514", 5), True),
        (failed("23503", None, "k = 1"), failed("23503", None, "k = 2"), True),
        (failed("23505", 2), failed("23505", 5), False),
        (failed("23505", 5), failed("23514", 2), False),
        (failed("23514", 2), failed("23505", 5), False),
        (failed("23514", 2, text=': "2"'), failed("23514", 2), False),
        (failed("23505", 2), failed("XX000", 5), False),
        (failed("23505", 2), Observation(), False),
        (Observation(), failed("23505", 2), False),
    ],
)
def test_which_errors_the_contract_allows(singly, batched, allowed):
    assert (not breach(singly, batched)) == allowed


@given(st.lists(st.sampled_from(["[t0] 1", "[t0] 2", "[t1] 1", "[t1] 2"]), max_size=6), st.data())
def test_notices_may_change_places_only_between_tables(notices, data):
    def seen(order):
        return Observation(answers={"load": Counter([("COPY",)])}, streams={"load": tuple(order)})

    def by_table(order):
        return [[notice for notice in order if table in notice] for table in ("t0", "t1")]

    other = data.draw(st.permutations(notices))[data.draw(st.integers(0, 1)) :]
    assert (not breach(seen(notices), seen(other))) == (by_table(notices) == by_table(other))


@pytest.mark.parametrize("path", BULK)
def test_generated_scenarios_survive_their_files(path, tmp_path):
    samples = paths.named(path).samples(Swarm(1), Abilities())
    for _, sample in zip(range(40), samples, strict=False):
        (tmp_path / "s.toml").write_text(sample.scenario.to_toml())
        assert load(tmp_path / "s.toml") == sample.scenario


def test_the_verdict_names_each_other_path_whose_files_changed():
    changed = ["contrib/postgres_fdw/deparse.c", "src/backend/commands/copyfromparse.c", "README"]
    copy, fdw = paths.not_run("apply", changed)
    assert "copyfromparse.c" in copy and "--path copy" in copy
    assert "deparse.c" in fdw and "--path fdw" in fdw
    assert list(paths.not_run("fdw", changed)) == [copy]


@pytest.fixture(scope="module")
def faulty():
    with Rigs(faulty_sources(print).builds("assert", print)) as rigs:
        yield rigs


@contextmanager
def candidate_set(rig, settings):
    rig.restart_candidate(settings)
    try:
        yield
    finally:
        rig.restart_candidate({})


def stored(name):
    return load(regressions_folder() / f"{name}.toml")


@pytest.mark.parametrize(
    ("name", "fault", "kind"),
    [
        ("copy/more-partitions-than-buffers", "copy-closes-current-partition", "crash"),
        ("copy/more-partitions-than-buffers", "copy-leaks-pin", "warning"),
        ("copy/trigger-on-one-partition", "copy-eligibility-of-last-partition", "rows-differ"),
        ("fdw/rows-that-move", "fdw-update-trigger-misses-rows", "rows-differ"),
    ],
)
def test_a_stored_scenario_shows_its_fault(faulty, name, fault, kind):
    scenario = stored(name)
    rig, _ = faulty.of(scenario.path)
    with candidate_set(rig, catalogue(scenario.path)[fault].settings):
        difference = suspect(scenario, rig.run(scenario)).difference
    assert (difference.kind, difference.accepted) == (kind, "")


@pytest.mark.parametrize("name", ["copy/trigger-on-one-partition", "fdw/rows-that-move"])
def test_one_run_batches_and_the_other_does_not(faulty, name):
    scenario = stored(name)
    seen = faulty.of(scenario.path)[0].run(scenario).candidate
    assert (seen.batches, seen.downstream[ROW_BY_ROW].batches) == (1, 0)


def test_the_model_check_notices_another_order_and_other_batches(faulty):
    plan = Plan(Target("LIST", (Leaf(after=True),) * 2), (Load(Way.COPY, 5),))
    rig, abilities = faulty.of("copy")
    recipe = oracle.recipe(CopyScenario, abilities, plan)
    base = rig.run(recipe.scenario).base
    assert recipe.oracle(base) is None
    assert "order" in recipe.oracle(base.downstream[ROW_BY_ROW])
    assert "batches" in recipe.oracle(replace(base, batches=1))


def test_another_use_of_the_contract_is_accepted_and_shown(faulty):
    """A setting stands in for a patch: with it, only the candidate's COPY goes row by row."""
    target = Target("LIST", (Leaf(after=True),) * 2)
    plan = Plan(target, (Load(Way.COPY, 5),))
    slow_down = (
        "DO $$BEGIN IF current_setting('test.singly', true) = 'on' THEN"
        " CREATE FUNCTION passes() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';"
        " CREATE TRIGGER passes BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION passes();"
        " END IF; END$$"
    )
    scenario = CopyScenario(
        format_version=1, setup=(*plan.setup, slow_down), workload=plan.workload
    )
    rig, _ = faulty.of("copy")
    with candidate_set(rig, {"test.singly": "on"}):
        strict = scenario.model_copy(update={"row_by_row": False})
        found = [suspect(each, rig.run(each)).difference for each in (scenario, strict)]
    assert [(d.kind, "contract" in d.accepted) for d in found] == [
        ("stream-differs", True),
        ("stream-differs", False),
    ]


def test_a_breach_of_the_contract_in_stock_is_the_bases_fault(faulty):
    results = faulty.replay(*load_all([EXAMPLES / "fdw-volatile-default.toml"]))
    assert results.verdict is Verdict.INCONCLUSIVE
    assert [summary for _, summary in results.problems] == [
        "on the base, batching shows: Rows differ in r0"
    ]


@pytest.mark.parametrize(
    ("step", "complaint"),
    [
        ("SELECT 1", "nothing to compare"),
        ("INSERT INTO missing VALUES (1)", "does not exist"),
        ("BEGIN", "left open"),
    ],
)
def test_a_workload_that_shows_nothing_is_refused(faulty, step, complaint):
    with pytest.raises(ScenarioError, match=complaint):
        faulty.replay(Stored(Path("s.toml"), CopyScenario(format_version=1, workload=(step,))))


def test_a_report_holds_a_finding_and_the_paths_that_were_not_run(faulty, tmp_path):
    rig, abilities = faulty.of("fdw")
    with candidate_set(rig, catalogue("fdw")["fdw-check-option-on-local-row"].settings):
        results = faulty.replay(Stored(Path("s.toml"), stored("fdw/check-option")))
    changed = ("src/backend/commands/copyfrom.c",)
    run = Run("a fault", 1, abilities, results, path="fdw", changed_files=changed)
    report = files.write(tmp_path, run)
    assert [finding["kind"] for finding in report["findings"]] == ["error-missed"]
    assert load(tmp_path / report["findings"][0]["scenario"]).workload == (
        stored("fdw/check-option").workload
    )
    for text in (write_page(tmp_path, []).read_text(), (tmp_path / "review.txt").read_text()):
        assert "WITH CHECK OPTION" in text
        assert "Not checked: the copy path" in text


def test_the_script_of_a_scenario_runs_in_psql(faulty, tmp_path):
    server = faulty.of("copy")[0].base
    server.reset()
    script = scripts(stored("copy/trigger-on-one-partition"))["psql.sql"]
    psql = [faulty.of("copy")[0].builds.base / "bin/psql", "-Xv", "ON_ERROR_STOP=1"]
    subprocess.run(
        [*psql, server.cluster.conninfo], input=script, text=True, cwd=tmp_path, check=True
    )
    assert server.cluster.rows("SELECT seen FROM t1") == [(2,), (3,), (4,)]


@pytest.mark.parametrize(("path", "jobs"), [("copy", 1), ("fdw", 2)])
def test_check_finds_no_difference_without_a_patch(flushcheck, tmp_path, path, jobs):
    options = f"--path={path} --jobs={jobs} --no-patch --no-regressions --seconds=3 --seed=1"
    done = flushcheck("check", *options.split())
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads((tmp_path / "flushcheck-out/report.json").read_text())
    assert (report["path"], report["problems"]) == (path, [])
    assert min(report["cases"], report["compared"]["rows"]) > 0
    other = flushcheck("check", "--no-patch", "--since=flushcheck-out")
    assert (other.returncode, f"--path {path}" in other.stderr) == (2, True)


def test_a_fault_is_caught_and_shrunk(flushcheck):
    done = flushcheck("faults", "fdw-slot-reused", "--json")
    assert done.returncode == 0, done.stderr
    (catch,) = json.loads(done.stdout)["faults"][0]["catches"]
    assert catch["statements"] <= 6


@pytest.mark.parametrize(("path", "workload"), [("copy", "random"), ("fdw", "partitions")])
def test_bench_times_both_ways(flushcheck, unpatched, path, workload):
    prefixes = "--base-prefix", unpatched.base, "--candidate-prefix", unpatched.base
    options = f"--path={path} --workload={workload} --rows=2000 --rounds=1 --out=out"
    done = flushcheck("bench", *prefixes, *options.split())
    assert done.returncode == 0, done.stderr
    assert all(label in done.stdout for label in ("row by row", "base", "candidate"))
