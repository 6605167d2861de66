"""Running a workload in a client's sessions, up to its first error."""

import re
from collections import Counter
from dataclasses import dataclass, field

import psycopg
from psycopg.errors import Diagnostic

from flushcheck.fuzz.node import Node, StatementError, connection_lost
from flushcheck.fuzz.observation import Observation, Row
from flushcheck.fuzz.scenario import Statement
from flushcheck.postgres.cluster import Connection, text_rows
from flushcheck.postgres.log import Entry

# The statement itself is wrong, or out of place. Two servers that agree on that have shown nothing.
_MISTAKE = re.compile(r"42(?!501)|0A|25|3B|55")


@dataclass
class Client:
    server: Node
    _sessions: dict[int, Connection] = field(default_factory=dict)
    _warnings: Counter[Entry] = field(default_factory=Counter)
    _notices: list[str] = field(default_factory=list)

    def run(self, workload: tuple[Statement, ...]) -> Observation:
        """`answers` has each statement's tag and rows, and `streams` its notices."""
        names = [f"workload[{number}]" for number in range(len(workload))]
        answers = {name: Counter[Row]() for name in names}
        streams, error = {}, None
        for name, step in zip(names, workload, strict=True):
            try:
                tag, rows = self._execute(name, step)
                answers[name] = Counter([(tag,), *rows])
            except psycopg.Error as failure:
                error = self._outcome(name, failure)
            if self._notices:
                streams[name], self._notices = tuple(self._notices), []
            if error:
                break
        self._finish(failed=bool(error))
        return Observation(error=error, notices=self._warnings, answers=answers, streams=streams)

    def _session(self, number: int) -> Connection:
        if number not in self._sessions:
            self._sessions[number] = self.server.cluster.session(number)
            self._sessions[number].add_notice_handler(self._heard)
        return self._sessions[number]

    def _heard(self, notice: Diagnostic) -> None:
        if notice.severity_nonlocalized == "WARNING":
            self._warnings[_entry(notice)] += 1
        else:
            self._notices.append(f"[{notice.table_name or ''}] {notice.message_primary}")

    def _execute(self, name: str, step: Statement) -> tuple[str, list[Row]]:
        cursor = self._session(step.session).cursor()
        if step.input:
            data = self._input(name, step)
            with cursor.copy(step.sql.encode()) as copy:
                copy.write(data)
            return f"COPY {cursor.rowcount}", []
        cursor.execute(step.sql.encode())
        results = [(each.statusmessage, each.pgresult) for each in cursor.results()]
        rows = [row for _, result in results if result for row in text_rows(result)]
        return results[-1][0] or "", rows

    def _input(self, name: str, step: Statement) -> bytes:
        try:
            with self.server.cluster.session().cursor().copy(step.copy_out.encode()) as copy:
                return b"".join(copy)
        except psycopg.Error as error:
            if connection_lost(error):
                raise
            raise self._refusal(f"{name}.input", error) from error

    def _outcome(self, name: str, error: psycopg.Error) -> Entry:
        if connection_lost(error):
            raise error
        if error.sqlstate is None or _MISTAKE.match(error.sqlstate):
            raise self._refusal(name, error) from error
        self.server.require_resources(error.sqlstate, str(error))
        return _entry(error.diag)

    def _refusal(self, name: str, error: psycopg.Error) -> StatementError:
        return StatementError(f"{name}: the {self.server.cluster.name} says: {error}")

    def _finish(self, failed: bool) -> None:
        for number, session in self._sessions.items():
            if failed and not self.server.is_idle(number):
                session.execute("ROLLBACK")
            self.server.require_idle("workload", number)
            session.remove_notice_handler(self._heard)
            session.execute("DISCARD ALL")


def _entry(said: Diagnostic) -> Entry:
    fields = said.sqlstate, said.message_primary, said.message_detail, said.message_hint
    return Entry("", said.severity_nonlocalized or "", *(f or "" for f in (*fields, said.context)))
