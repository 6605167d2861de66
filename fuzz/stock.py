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
_WALSENDER_ASSERTIONS = (
    # A streamed subtransaction with no changes left is then spilled.
    'publisher: TRAP: failed Assert("txn->final_lsn != InvalidXLogRecPtr")',
    # An abort is streamed, though nothing of its transaction was.
    'publisher: TRAP: failed Assert("ctx->streaming")',
    'publisher: TRAP: failed Assert("rbtxn_is_streamed(toptxn)")',
)


def leader_lost_the_race(log: str) -> bool:
    return bool(_LEADER_RACE.search(log))


def with_blame_settled(outcome: Outcome) -> Outcome:
    """What each walsender decodes after an error, and streams after a restart, is chance."""
    base, crash = outcome.base, outcome.candidate.crash
    if crash and crash.startswith(_WALSENDER_ASSERTIONS) and (base.error or base.earlier):
        return replace(outcome, base=replace(base, crash=crash))
    return outcome
