"""A scenario written as one SQL file, where comments like `-- @publisher` say what runs where."""

import re
import tomllib
from collections.abc import Iterator
from typing import Any

from flushcheck.fuzz import dumps
from flushcheck.fuzz.psql_input import server_tokens
from flushcheck.statements import Token, split

_DIRECTIVE = re.compile(r"--\s*@(\w*)\s*(.*?)\s*")
_PLACE = re.compile(r"(?:(publisher|subscriber)\s*)?(\d+)?")
_SETTING = re.compile(r"(\w+)(?:\.([\w.]+))?\s*=\s*(.+)")
_SECTIONS = {
    "publisher": ["publisher_setup"],
    "subscriber": ["subscriber_setup"],
    "both": ["publisher_setup", "subscriber_setup"],
    "probes": ["probes"],
}
_NAMES = ", ".join(
    f"@{name}" for name in (*_SECTIONS, "workload", "query", "event", "set", "title")
)


def fields(text: str) -> dict[str, Any]:
    """What the same scenario would have in TOML. Raises ValueError, naming the line."""
    found: dict[str, Any] = {"publisher_setup": [], "subscriber_setup": [], "workload": []}
    for directive, body in _parts(text):
        try:
            statements = ["".join(token.text for token in each) for each in split(body)]
            _add(found, directive, dumps.fitted(statements))
        except ValueError as error:
            raise ValueError(f"line {directive.line}: {error}") from error
    if not found["workload"]:
        raise ValueError("there is no statement under `-- @workload`")
    return {"format_version": 1} | found


def _parts(text: str) -> Iterator[tuple[Token, list[Token]]]:
    directive, body = Token("comment", "-- @title", 1), list[Token]()
    for token in server_tokens(text, _DIRECTIVE):
        if token.kind == "comment" and _DIRECTIVE.fullmatch(token.text):
            yield directive, body
            directive, body = token, []
        else:
            body.append(token)
    yield directive, body


def _add(found: dict[str, Any], directive: Token, statements: list[str]) -> None:
    parsed = _DIRECTIVE.fullmatch(directive.text)
    assert parsed is not None
    name, argument = parsed[1].lower(), parsed[2]
    if name in _SECTIONS:
        if argument:
            raise ValueError(f"@{name} takes nothing after it, but has {argument!r}")
        if found["workload"] and name != "probes":
            raise ValueError(f"@{name} is set-up. For a step, write `-- @workload {name}`")
        for field in _SECTIONS[name]:
            found.setdefault(field, []).extend(statements)
    elif name in ("workload", "query"):
        if not (place := _PLACE.fullmatch(argument.lower())):
            raise ValueError(f"@{name} takes a node and a session's number, not {argument!r}")
        step = ({"node": place[1]} if place[1] else {}) | {"session": int(place[2] or 1)}
        key = "query" if name == "query" else "sql"
        found["workload"] += [step | {key: statement} for statement in statements]
    elif name not in ("event", "set", "title"):
        raise ValueError(f"@{name} is unknown. There are: {_NAMES}")
    elif statements:
        raise ValueError(f"say where this runs, with one of {_NAMES}: {statements[0][:60]}")
    elif name == "event":
        found["workload"].append({"event": argument})
    elif name == "set":
        _set(found, argument)
    else:
        found["title"] = argument


def _set(found: dict[str, Any], assignment: str) -> None:
    if not (parsed := _SETTING.fullmatch(assignment)):
        raise ValueError("write `-- @set FIELD = VALUE` or `-- @set FIELD.NAME = VALUE`")
    field, name, text = parsed.groups()
    table, key = (found.setdefault(field, {}), name) if name else (found, field)
    if not isinstance(table, dict) or key in table or key == "probes":
        raise ValueError(f"{field} cannot be set here, or is set twice")
    # Like postgresql.conf, this takes 64kB or on without quotes.
    quoted = text.startswith(("'", '"')) or re.fullmatch(r"true|false|0|-?[1-9]\d*", text)
    table[key] = tomllib.loads(f"value = {text}")["value"] if quoted else text
