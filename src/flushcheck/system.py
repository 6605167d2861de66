"""The system's programs that flushcheck needs, and installing those that are missing."""

import os
import shlex
import shutil

from flushcheck.errors import ToolError
from flushcheck.processes import attempt, last_lines

_DEBIAN_PACKAGES = {
    "bison": "bison",
    "cc": "build-essential",
    "flex": "flex",
    "gdb": "gdb",
    "git": "git",
    "java": "default-jre-headless",
    "make": "make",
    "mvn": "maven",
    "perl": "perl",
}


def require(*programs: str) -> None:
    """Make sure that the programs are on PATH, or raise with the command that installs them."""
    missing = [program for program in programs if not shutil.which(program)]
    if not missing:
        return
    names = ", ".join(missing)
    if not shutil.which("apt-get"):
        raise ToolError(f"not on PATH: {names}. Install with your system's package manager.")
    packages = shlex.join(_DEBIAN_PACKAGES[program] for program in missing)
    script = f"apt-get update; apt-get install -y --no-install-recommends {packages}"
    elevate = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
    _, output = attempt([*elevate, "env", "DEBIAN_FRONTEND=noninteractive", "sh", "-c", script])
    if not all(shutil.which(program) for program in missing):
        raise ToolError(
            f"not on PATH: {names}; installing failed ({last_lines(output, 1)}). Run:\n"
            f"  sudo sh -c {shlex.quote(script)}"
        )
