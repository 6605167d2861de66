"""Showing events: a live line on a terminal, plain lines anywhere else."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from flushcheck.events import Event, Listener, Stage

_SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress() -> Iterator[Listener]:
    if not sys.stderr.isatty():
        yield _PlainLines()
        return
    console = Console(stderr=True, highlight=False)
    with console.status("") as status:

        def show(event: Event) -> None:
            if isinstance(event, Stage):
                console.print(Text(event.text))
            status.update(Text("" if isinstance(event, Stage) else event.text))

        yield show


class _PlainLines:
    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, event: Event) -> None:
        if isinstance(event, Stage) or time.monotonic() - self._last > _SECONDS_BETWEEN_LINES:
            print(event.text, file=sys.stderr, flush=True)
            self._last = time.monotonic()
