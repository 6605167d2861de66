"""The spec's rules, actions and constants, under the spec's names."""

from dataclasses import dataclass
from enum import StrEnum


class Rule(StrEnum):
    FIRST_ROW_SINGLY = "FirstRowSingly"
    INELIGIBLE_SINGLY = "IneligibleSingly"
    FLUSH_AT_ROW_LIMIT = "FlushAtRowLimit"
    FLUSH_AT_BYTE_LIMIT = "FlushAtByteLimit"
    FLUSH_ON_RELATION_SWITCH = "FlushOnRelationSwitch"
    FLUSH_ON_SUBXACT_CHANGE = "FlushOnSubxactChange"
    FLUSH_ON_OTHER_MESSAGE = "FlushOnOtherMessage"
    FLUSH_AT_STREAM_STOP = "FlushAtStreamStop"
    FLUSH_AT_SPOOL_END = "FlushAtSpoolEnd"
    FLUSH_AT_COMMIT = "FlushAtCommit"
    FLUSH_AT_PREPARE = "FlushAtPrepare"
    REPLAY_FAILED_BATCH = "ReplayFailedBatch"
    ADVANCE_COMMAND_COUNTER = "AdvanceCommandCounter"
    INDEX_IN_ARRIVAL_ORDER = "IndexInArrivalOrder"
    DISCARD_ON_ERROR = "DiscardOnError"
    RESTART_FROM_ORIGIN = "RestartFromOrigin"


class Action(StrEnum):
    PUBLISH = "Publish"

    BUFFER_INSERT = "BufferInsert"
    INSERT_SINGLY = "InsertSingly"
    APPLY_OTHER_CHANGE = "ApplyOtherChange"
    SPOOL_CHANGE = "SpoolChange"
    SKIP_CHANGE = "SkipChange"
    START_OR_STOP = "StartOrStop"
    STREAM_ABORT = "StreamAbort"
    COMMIT = "Commit"
    PREPARE = "Prepare"
    FINISH_PREPARED = "FinishPrepared"

    FLUSH_AT_ROW_LIMIT = "FlushAtRowLimit"
    FLUSH_AT_BYTE_LIMIT = "FlushAtByteLimit"
    FLUSH_ON_RELATION_SWITCH = "FlushOnRelationSwitch"
    FLUSH_ON_SUBXACT_CHANGE = "FlushOnSubxactChange"
    FLUSH_ON_OTHER_MESSAGE = "FlushOnOtherMessage"
    FLUSH_AT_STREAM_STOP = "FlushAtStreamStop"
    FLUSH_AT_SPOOL_END = "FlushAtSpoolEnd"
    FLUSH_AT_COMMIT = "FlushAtCommit"
    FLUSH_AT_PREPARE = "FlushAtPrepare"
    FLUSH_EARLY = "FlushEarly"

    REPORT_ERROR = "ReportError"
    RETRY = "Retry"
    SKIP = "Skip"
    CRASH = "Crash"


FLUSHES = frozenset(action for action in Action if action.startswith("Flush"))


@dataclass(frozen=True, slots=True)
class Batching:
    """How the worker batches. The buffer is flushed as soon as it reaches either limit."""

    max_rows: int = 1000
    max_bytes: int = 65536
    across_relations: bool = False
    """Whether one buffer takes rows of several relations."""
    off: frozenset[Rule] = frozenset()

    def __post_init__(self) -> None:
        if self.max_rows < 1 or self.max_bytes < 1:
            raise ValueError("the row and byte limits must be at least 1")
