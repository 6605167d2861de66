"""Steps on the subscriber: statements, and the events enable, skip and crash."""

import pytest
from pydantic import ValidationError

from flushcheck.fuzz.compare import Kind, first_difference
from flushcheck.fuzz.scenario import Scenario, Step, load
from flushcheck.report.scripts import publisher_script

TABLE = "CREATE TABLE t (id int PRIMARY KEY)"
ROWS = "INSERT INTO t VALUES (1), (2), (3)"


def on_subscriber(**fields):
    return {"node": "subscriber", **fields}


def scenario(*workload, local="INSERT INTO t VALUES (2)"):
    return Scenario(
        format_version=1,
        publisher_setup=[TABLE],
        subscriber_setup=[TABLE, local],
        workload=workload,
    )


def ids(seen):
    return sorted(int(id_) for (id_,) in seen.tables["t"].rows.elements())


def test_a_skip_drops_only_the_failed_transaction(testbed):
    case = scenario(ROWS, "INSERT INTO t VALUES (4)", on_subscriber(event="skip"))
    base = testbed.run(case).base
    assert (base.earlier[0].error.sqlstate, base.error, ids(base)) == ("23505", None, [2, 4])
    assert base.progress.startswith("workload[1]")


def test_a_difference_before_a_restart_counts(testbed):
    key = "CASE WHEN current_setting('data_directory') ~ 'candidate-subscriber$' THEN 9 ELSE 2 END"
    repair = on_subscriber(
        sql="DELETE FROM t WHERE id = 9 OR NOT EXISTS (SELECT FROM t WHERE id = 1)"
    )
    case = scenario(
        ROWS, repair, on_subscriber(event="enable"), local=f"INSERT INTO t SELECT {key}"
    )
    outcome = testbed.run(case)
    assert ids(outcome.base) == ids(outcome.candidate) == [1, 2, 3]
    assert first_difference(outcome.base, outcome.candidate).kind is Kind.ERROR_MISSED


def test_a_crash_is_real_and_recovered_rows_are_no_batch(testbed):
    unlogged = "CREATE UNLOGGED TABLE lost AS SELECT 1 AS id"
    case = scenario(ROWS, on_subscriber(event="crash"), "INSERT INTO t VALUES (4)", local=unlogged)
    base = testbed.run(case).base
    assert (ids(base), base.tables["lost"].rows.total(), base.batches) == ([1, 2, 3, 4], 0, 0)


def test_steps_are_stored_and_rendered(tmp_path):
    events = [on_subscriber(event=event) for event in ("enable", "skip", "crash")]
    case = scenario(ROWS, on_subscriber(sql="DELETE\nFROM t"), *events)
    (tmp_path / "steps.toml").write_text(case.to_toml())
    assert load(tmp_path / "steps.toml") == case
    by_hand = publisher_script(case).partition(f"{ROWS};\n")[2]
    assert all(line.startswith("--") for line in by_hand.splitlines())
    assert all(words in by_hand for words in ("FROM t;", "ENABLE;", "SKIP (lsn", "immediate"))


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"event": "crash"},
        on_subscriber(event="crash", sql="SELECT"),
        on_subscriber(event="reboot"),
        on_subscriber(sql="SELECT", session=2),
    ],
)
def test_a_step_that_makes_no_sense_is_refused(fields):
    with pytest.raises(ValidationError):
        Step(**fields)
