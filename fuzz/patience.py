"""Telling a hang from a slow machine.

A hang that needs a race will not come again, so a rerun cannot tell. The run that meets it has to
wait as long as a careful one would, unless nothing rests on it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_HASTY = ContextVar("hasty", default=False)


def is_hasty() -> bool:
    return _HASTY.get()


@contextmanager
def hasty() -> Iterator[None]:
    """For runs on which no verdict rests, such as the attempts to shrink a finding."""
    token = _HASTY.set(True)
    try:
        yield
    finally:
        _HASTY.reset(token)
