"""Excusing stock PostgreSQL's crashes must excuse no others."""

from flushcheck.fuzz.observation import Observation, Outcome
from flushcheck.fuzz.stock import leader_lost_the_race, with_blame_settled
from flushcheck.postgres.log import Entry

RACE = """\
[logical replication parallel worker|42501] ERROR:  permission denied for table t
[logical replication apply worker|55000] ERROR:  lost connection to the logical replication \
parallel apply worker
[postmaster|00000] LOG:  background worker "logical replication apply worker" (PID 7) was \
terminated by signal 11: Segmentation fault
"""
SPILL = 'publisher: TRAP: failed Assert("txn->final_lsn != InvalidXLogRecPtr"), File: "x.c"'


def test_only_the_leaders_crash_after_losing_its_worker_is_retried():
    assert leader_lost_the_race(RACE)
    assert not leader_lost_the_race(RACE.replace("lost connection", "something else"))
    assert not leader_lost_the_race(RACE.replace('apply worker" (', 'parallel worker" ('))


def test_a_publishers_crash_is_excused_only_if_the_base_may_have_stopped_short_of_it():
    stopped = Observation(error=Entry("", "ERROR", "23505", "conflict"))

    def excused(base, crash):
        return with_blame_settled(Outcome(base, Observation(crash=crash))).base.crash is not None

    assert excused(stopped, SPILL)
    assert excused(Observation(earlier=(Observation(),)), SPILL)
    assert not excused(Observation(), SPILL)
    assert not excused(stopped, SPILL.replace("final_lsn", "first_lsn"))
