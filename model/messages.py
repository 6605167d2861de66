"""What a publisher sends. A message's LSN is its position in the stream, counted from 1."""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import StrEnum

from flushcheck.model.schema import Row

TOP_LEVEL = 0
"""The `subxid` of a transaction itself."""


class Delivery(StrEnum):
    PLAIN = "plain"
    SPOOLED = "spooled"
    PARALLEL = "parallel"


@dataclass(frozen=True, slots=True)
class Begin:
    """Opens a plain transaction, whose changes follow unbroken up to its Commit or Prepare."""

    xid: int


@dataclass(frozen=True, slots=True)
class StreamStart:
    """Opens one block of a streamed transaction."""

    xid: int
    delivery: Delivery


@dataclass(frozen=True, slots=True)
class StreamStop:
    xid: int


@dataclass(frozen=True, slots=True)
class StreamAbort:
    """Between blocks: undoes everything since the subtransaction's first change."""

    xid: int
    subxid: int = TOP_LEVEL


@dataclass(frozen=True, slots=True)
class Insert:
    xid: int
    relation: str
    row: Row
    subxid: int = TOP_LEVEL


@dataclass(frozen=True, slots=True)
class Update:
    xid: int
    relation: str
    identity: Hashable
    row: Row
    subxid: int = TOP_LEVEL
    moves_to: str | None = None
    """The leaf that takes the new row, if the update crosses partitions."""


@dataclass(frozen=True, slots=True)
class Delete:
    xid: int
    relation: str
    identity: Hashable
    subxid: int = TOP_LEVEL


@dataclass(frozen=True, slots=True)
class Truncate:
    xid: int
    relations: tuple[str, ...]
    subxid: int = TOP_LEVEL


@dataclass(frozen=True, slots=True)
class Other:
    """A message among the changes that touches no row, such as RELATION or TYPE."""

    xid: int
    subxid: int = TOP_LEVEL


@dataclass(frozen=True, slots=True)
class Commit:
    """COMMIT, or STREAM COMMIT if the transaction was streamed."""

    xid: int


@dataclass(frozen=True, slots=True)
class Prepare:
    """PREPARE, or STREAM PREPARE if the transaction was streamed."""

    xid: int


@dataclass(frozen=True, slots=True)
class CommitPrepared:
    xid: int


@dataclass(frozen=True, slots=True)
class RollbackPrepared:
    xid: int


Change = Insert | Update | Delete | Truncate | Other
Message = (
    Change
    | Begin
    | StreamStart
    | StreamStop
    | StreamAbort
    | Commit
    | Prepare
    | CommitPrepared
    | RollbackPrepared
)


def ends_changes(message: Message) -> bool:
    """Whether no change of the message's transaction can follow it."""
    if isinstance(message, StreamAbort):
        return message.subxid == TOP_LEVEL
    return isinstance(message, Commit | Prepare)
