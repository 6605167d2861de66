"""Child processes that cannot outlive flushcheck, even if it is killed with SIGKILL."""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from flushcheck.errors import ToolError

# The watcher blocks on a pipe that only we hold open, so the kernel wakes it however we end.
# It signals its own process group, whose id cannot be reused while the watcher is in it.
_WATCHED = """
exec 3<&0 </dev/null
(read -r _ <&3; kill -s "$0" 0) >/dev/null 2>&1 &
exec "$@" 3<&-
"""

Command = Sequence[str | Path]


def spawn(command: Command, signal: str = "KILL", **options: Any) -> subprocess.Popen[bytes]:
    """Start a command. It and its process group get `signal` once its `stdin` is closed."""
    return subprocess.Popen(
        ["/bin/sh", "-c", _WATCHED, signal, *command],
        stdin=subprocess.PIPE,
        start_new_session=True,
        **options,
    )


def release(process: subprocess.Popen[bytes]) -> None:
    """End a spawned command, if it is still running, and wait for it."""
    assert process.stdin is not None
    process.stdin.close()
    process.wait()


def attempt(command: Command, **options: Any) -> tuple[int, str]:
    """Run a command to its end; return its exit status and everything it printed."""
    process = spawn(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
    assert process.stdout is not None
    try:
        with process.stdout:
            output = process.stdout.read()
        return process.wait(), output.decode(errors="replace")
    finally:
        release(process)


def run(command: Command, **options: Any) -> str:
    """Run a command that must succeed, and return what it printed."""
    status, output = attempt(command, **options)
    if status != 0:
        raise ToolError(f"{Path(command[0]).name} failed:\n{last_lines(output)}")
    return output


def last_lines(output: str, count: int = 20) -> str:
    return "\n".join(output.strip().splitlines()[-count:])
