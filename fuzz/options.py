"""The SQL that puts one of the candidate's own options on something."""

import re
from collections.abc import Iterator, Mapping

import psycopg
from psycopg import sql

from flushcheck.fuzz.node import DDL_SESSION, Node, connection_lost
from flushcheck.fuzz.scenario import AnyScenario, SqlScenario, Statement

_TABLES = "SELECT oid::regclass::text FROM pg_class WHERE oid >= 16384 AND relkind = '{}'"
# For each kind, a query for the objects, and how to alter one.
_ALTERED = {
    "publication": (
        "SELECT quote_ident(pubname) FROM pg_publication",
        "ALTER PUBLICATION {object} SET ({name} = {value})",
    ),
    "table": (_TABLES.format("r"), "ALTER TABLE {object} SET ({name} = {value})"),
    "foreign-table": (
        _TABLES.format("f"),
        "ALTER FOREIGN TABLE {object} OPTIONS (ADD {name} {value})",
    ),
    "server": (
        "SELECT quote_ident(srvname) FROM pg_foreign_server",
        "ALTER SERVER {object} OPTIONS (ADD {name} {value})",
    ),
}
_SERVER = "CREATE SERVER _trial FOREIGN DATA WRAPPER postgres_fdw"
_WRAPPER = "CREATE EXTENSION IF NOT EXISTS postgres_fdw"
_EMPTY_COPY = "CREATE TABLE _trial (id int, p int, k int, v text); COPY _trial FROM '/dev/null' "
_TRIALS = {
    "subscription": "CREATE SUBSCRIPTION _trial CONNECTION '' PUBLICATION _trial"
    " WITH (connect = false, {name} = {value})",
    "publication": "CREATE PUBLICATION _trial WITH ({name} = {value})",
    "table": "CREATE TABLE _trial () WITH ({name} = {value})",
    "copy": _EMPTY_COPY + "({name} {value})",
    "foreign-table": f"{_WRAPPER}; {_SERVER}; CREATE FOREIGN TABLE _trial () SERVER _trial"
    " OPTIONS ({name} {value})",
    "server": f"{_WRAPPER}; {_SERVER} OPTIONS ({{name}} {{value}})",
}
_COPY_OPTIONS = re.compile(
    r"(?is)(COPY\b.*?\bFROM\s+STDIN)(?:\s+(?:WITH\s+)?\((.*?)\))?(\s+WHERE\b.*)?"
)
# An empty file is no good in a binary format, but by then the options have been checked.
_BAD_FILE = "22P04"
_DUPLICATE_OPTION = "42710"


def _spelled(template: str, name: str, value: str, **more: str) -> str:
    identifier = sql.Identifier(*name.split(".")).as_string()
    return template.format(name=identifier, value=sql.quote(value), **more)


def _refusal(node: Node, statements: str) -> psycopg.Error | None:
    """Try them, and leave no trace, not even in the log."""
    try:
        with node.cluster.session(DDL_SESSION).transaction(force_rollback=True):
            node.cluster.execute("SET LOCAL log_min_messages = panic", DDL_SESSION)
            node.cluster.execute(statements, DDL_SESSION)
    except psycopg.Error as error:
        if connection_lost(error):
            raise
        return None if error.sqlstate == _BAD_FILE else error
    return None


def complaint(node: Node, kind: str, name: str, value: str) -> str | None:
    """Why the server does not take the option, if it doesn't."""
    error = _refusal(node, _spelled(_TRIALS[kind], name, value))
    return (error.diag.message_primary or str(error)) if error else None


def put_on_objects(node: Node, scenario: AnyScenario) -> None:
    """After the set-up. An object that has a value for the option keeps it."""
    for statement in list(_alterations(node, scenario)):
        error = _refusal(node, statement)
        if not (error and error.sqlstate == _DUPLICATE_OPTION):
            node.run("candidate_options", statement, DDL_SESSION)


def _alterations(node: Node, scenario: AnyScenario) -> Iterator[str]:
    for kind, (objects, template) in _ALTERED.items():
        for name, value in node.own_options(scenario, kind).items():
            for (found,) in node.cluster.rows(objects):
                yield _spelled(template, name, value, object=found)


def with_copy_options(node: Node, scenario: SqlScenario) -> tuple[Statement, ...]:
    own = node.own_options(scenario, "copy")
    steps = scenario.workload
    return tuple(step.model_copy(update={"sql": _copy_with(node, step.sql, own)}) for step in steps)


def _copy_with(node: Node, statement: str, options: Mapping[str, str]) -> str:
    """The statement with each of the options that the server allows beside its own."""
    for name, value in options.items():
        if copy := _COPY_OPTIONS.fullmatch(statement):
            listed = ", ".join(filter(None, [copy[2], _spelled("{name} {value}", name, value)]))
            if not _refusal(node, f"{_EMPTY_COPY}({listed})"):
                statement = f"{copy[1]} ({listed}){copy[3] or ''}"
    return statement
