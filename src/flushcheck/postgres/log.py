"""Reading a server's log."""

import re
from dataclasses import dataclass

LINE_PREFIX = "[%b|%e] "
NO_REASON = "the server went down without a message"
# The severity given to a line without the prefix, such as a sanitizer's or MemoryContextStats'.
STDERR = "STDERR"
FAILURES = ("ERROR", "FATAL", "PANIC")
_LINE = re.compile(r"^(?:\[([^|\n]*)\|(\w{5})\] (\w+):  (.*(?:\n\t.*)*)|(.*\S.*))", re.MULTILINE)
_FIELDS = {"DETAIL", "HINT", "CONTEXT", "QUERY", "STATEMENT", "LOCATION", "BACKTRACE"}


@dataclass(frozen=True)
class Entry:
    process: str
    severity: str
    sqlstate: str
    message: str
    detail: str = ""
    hint: str = ""
    context: str = ""

    def __str__(self) -> str:
        fields = {"DETAIL": self.detail, "HINT": self.hint, "CONTEXT": self.context}
        lines = [f"{name}: {text}" for name, text in fields.items() if text]
        return "\n".join([f"{self.severity} {self.sqlstate}: {self.message}", *lines])


def parse(log: str) -> list[Entry]:
    entries: list[dict[str, str]] = []
    for process, sqlstate, label, text, raw in _LINE.findall(log):
        text = text.replace("\n\t", "\n")
        if raw:
            entries.append({"process": "", "severity": STDERR, "sqlstate": "", "message": raw})
        elif label not in _FIELDS:
            entries.append(
                {"process": process, "severity": label, "sqlstate": sqlstate, "message": text}
            )
        elif entries and label in ("DETAIL", "HINT", "CONTEXT"):
            entries[-1][label.lower()] = text
    return [Entry(**fields) for fields in entries]


def written_out(log: str) -> str:
    """Without a last line that the server is still writing."""
    whole, newline, rest = log.rpartition("\n")
    return whole + newline if rest.startswith("[") else log


def crash_reason(log: str) -> str:
    """Why a server went down, in words that are the same for each crash of that kind."""
    patterns = (
        r"(TRAP: .*?), PID: \d+",
        r"^SUMMARY: (AddressSanitizer: .*)",
        r"^(\S+: runtime error: [a-z -]+[a-z])",
        r"(PANIC:  .*)",
        r"^\[startup\|\w+\] (FATAL:  [a-z ]+[a-z])",
        r"\(PID \d+\) (was terminated by signal .*|exited with exit code (?!1$)\d+)",
    )
    for pattern in patterns:
        if found := re.search(pattern, log, re.MULTILINE):
            return found[1].removeprefix("was ")
    return NO_REASON
