"""The CPU time and memory of server processes."""

from collections.abc import Iterable
from contextlib import suppress

import psutil


class Usage:
    """Keeps the latest sample of each process, because a worker can leave before the end."""

    def __init__(self) -> None:
        self._seconds: dict[int, float] = {}
        self.peak_bytes = 0

    def sample(self, pids: Iterable[int]) -> None:
        for pid in pids:
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(pid)
                times, memory = process.cpu_times(), process.memory_info()
                self._seconds[pid] = times.user + times.system
                # Shared buffers that the process has touched are not its own.
                self.peak_bytes = max(self.peak_bytes, memory.rss - memory.shared)

    @property
    def seconds(self) -> float:
        return sum(self._seconds.values())
