"""Crashes of stock PostgreSQL that timing can give to either side, patched or not."""

import re
from dataclasses import replace

from flushcheck.fuzz.observation import Outcome

# A leader that notices a parallel worker's exit before its error message reads that message while
# disabling the subscription, with apply_error_context_stack pointing into a dead stack frame.
_LEADER_RACE = re.compile(
    r"^\[logical replication apply worker\|55000\] ERROR:  (lost connection|could not send data)"
    r'.*"logical replication apply worker" \(PID \d+\) was terminated by signal',
    re.MULTILINE | re.DOTALL,
)
# A streamed subtransaction with no changes left is then spilled.
_EMPTY_SPILL = 'publisher: TRAP: failed Assert("txn->final_lsn != InvalidXLogRecPtr")'


def leader_lost_the_race(log: str) -> bool:
    return bool(_LEADER_RACE.search(log))


def with_blame_settled(outcome: Outcome) -> Outcome:
    """After an error, how much more each walsender decodes before it is cut off is chance."""
    crash = outcome.candidate.crash
    if crash and crash.startswith(_EMPTY_SPILL) and outcome.base.error:
        return replace(outcome, base=replace(outcome.base, crash=crash))
    return outcome
