"""A scenario: the SQL that one case runs on each node, and its file format."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import tomli_w
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_serializer,
    model_validator,
)

from flushcheck.errors import ScenarioError
from flushcheck.fuzz import paths
from flushcheck.fuzz.saved import read_fields

FORMAT_VERSION = 1
MAX_SCENARIO_BYTES = 16 * 2**20
MAX_SESSIONS = 8
_AFTER_SETUP = ("title", "workload", "probes", "flush_checks")

Sql = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\x00]+$")]
SettingName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][\w.]*$")]
Settings = dict[SettingName, str | int]
OPTION_KINDS = ("subscription", "publication", "table", "copy", "foreign-table", "server")
OptionName = Annotated[
    str, StringConstraints(pattern=rf"^({'|'.join(OPTION_KINDS)}):[A-Za-z_][\w.]*$")
]
Streaming = Literal["off", "on", "parallel"]
Event = Literal[
    "enable", "skip", "terminate", "cancel", "disconnect", "crash", "restart_publisher", "measure"
]
Origin = Literal["any", "none"]
ALL_TABLES = "FOR ALL TABLES"


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Subscription(_Strict):
    """Options of CREATE SUBSCRIPTION. The defaults are fixed here, whatever the server's are."""

    streaming: Streaming = "off"
    binary: bool = False
    two_phase: bool = False
    run_as_owner: bool = False
    copy_data: bool = False
    origin: Origin = "any"


class Step(_Strict):
    """A statement that must succeed, a query whose rows or error are compared, or an event.

    In a file, a bare string stands for a statement in the publisher's session 1.
    """

    sql: Sql = ""
    query: Sql = ""
    event: Event | None = None
    session: int = Field(default=1, ge=1, le=MAX_SESSIONS)
    node: Literal["publisher", "subscriber"] = "publisher"

    @property
    def statement(self) -> str:
        return self.sql or self.query

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if sum(map(bool, (self.sql, self.query, self.event))) != 1:
            raise ValueError("a step has one of sql, query and event")
        if not self.sql and self.node != "subscriber":
            raise ValueError("a query or an event belongs to the subscriber")
        if self.event and self.session != 1:
            raise ValueError("an event has no session")
        return self

    @model_serializer
    def _shortest(self) -> str | dict[str, Any]:
        if self.event:
            return {"event": self.event}
        fields: dict[str, Any] = {"node": self.node} if self.node == "subscriber" else {}
        fields |= {"session": self.session} if self.session != 1 else {}
        if not fields:
            return self.sql
        return fields | ({"sql": self.sql} if self.sql else {"query": self.query})


def _step_table(step: object) -> object:
    if isinstance(step, dict) and ("event" in step or "query" in step):
        return {"node": "subscriber"} | step
    return {"sql": step} if isinstance(step, str) else step


class _File(_Strict):
    # The code path that it exercises. A file that names none is the default path's.
    path: ClassVar[str] = paths.DEFAULT
    # What its candidate_options can be put on.
    option_kinds: ClassVar[tuple[str, ...]] = ()

    format_version: Literal[1]
    title: str = ""
    # For a patch's own settings and options: the base lacks them, and so may another candidate.
    candidate_settings: Settings = {}
    candidate_options: dict[OptionName, str] = {}

    def options_for(self, kind: str) -> dict[str, str]:
        named = ((*key.split(":"), value) for key, value in self.candidate_options.items())
        return {name: value for its_kind, name, value in named if its_kind == kind}

    def to_toml(self) -> str:
        named = {} if self.path == paths.DEFAULT else {"path": self.path}
        fields = self.model_dump(exclude_defaults=True)
        return tomli_w.dumps({"format_version": self.format_version} | named | fields)


class Scenario(_File):
    """The apply path's."""

    option_kinds: ClassVar[tuple[str, ...]] = ("subscription", "publication", "table")

    patched_publisher: bool = False
    publisher_setup: tuple[Sql, ...]
    subscriber_setup: tuple[Sql, ...]
    # What follows the name in CREATE PUBLICATION.
    publication: Sql = ALL_TABLES
    workload: tuple[Annotated[Step, BeforeValidator(_step_table)], ...]
    probes: tuple[Sql, ...] = ()
    # For a rule of the spec, a query that finds rows only if a batch has broken it.
    flush_checks: dict[SettingName, Sql] = {}
    # Gives each subscriber one of its own, with this origin option.
    cascade: Origin | None = None
    standby: bool = False
    subscription: Subscription = Subscription()
    publisher_settings: Settings = {}
    subscriber_settings: Settings = {}

    @property
    def statements(self) -> list[str]:
        steps = [step.event or step.statement for step in self.workload]
        return [*self.publisher_setup, *self.subscriber_setup, *steps, *self.probes]

    @property
    def setting_up(self) -> dict[str, Any]:
        """All that is decided before the first step."""
        return {name: value for name, value in self if name not in _AFTER_SETUP}


class Statement(_Strict):
    """A step of an SqlScenario. In a file, a bare string stands for SQL in session 1."""

    sql: Sql = ""
    # For COPY FROM STDIN: a query, whose rows are the input.
    input: Sql = ""
    event: str = ""
    session: int = Field(default=1, ge=1, le=MAX_SESSIONS)

    @property
    def statement(self) -> str:
        return self.sql or self.event

    @model_validator(mode="before")
    @classmethod
    def _from_string(cls, step: object) -> object:
        return {"sql": step} if isinstance(step, str) else step

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if bool(self.sql) == bool(self.event) or (self.event and (self.input or self.session > 1)):
            raise ValueError("a step has either sql, or an event and nothing else")
        return self

    @model_serializer
    def _shortest(self) -> str | dict[str, Any]:
        fields = {name: value for name, value in self if value not in ("", 1)}
        return self.sql if fields.keys() == {"sql"} else fields


class SqlScenario(_File):
    """Statements for one server. A path's subclass sets `path`, and may add options.

    An option is a field with a default, which shrinking tries to go back to.
    """

    # The events that a step may name, each with how to bring it about by hand.
    events: ClassVar[dict[str, str]] = {}
    # A pattern in the SQL for each piece of machinery. These and the events tell causes apart.
    features: ClassVar[dict[str, str]] = {}
    # Runs before every set-up.
    preamble: ClassVar[tuple[str, ...]] = ()

    setup: tuple[Sql, ...] = ()
    workload: tuple[Statement, ...]
    settings: Settings = {}

    @property
    def statements(self) -> list[str]:
        return [*self.setup, *(step.statement for step in self.workload)]

    @property
    def options(self) -> dict[str, Any]:
        """Those that are not at their defaults."""
        return self.model_dump(exclude=set(SqlScenario.model_fields), exclude_defaults=True)

    @model_validator(mode="after")
    def _has_only_known_events(self) -> Self:
        if unknown := {step.event for step in self.workload} - {"", *self.events}:
            raise ValueError(f"the {self.path} path has no event {min(unknown)}")
        return self


AnyScenario = Scenario | SqlScenario


def load(path: Path) -> AnyScenario:
    try:
        if path.stat().st_size > MAX_SCENARIO_BYTES:
            raise ValueError(f"larger than {MAX_SCENARIO_BYTES // 2**20} MB")
        data = read_fields(path)
    except (OSError, ValueError, RecursionError, ScenarioError) as error:
        raise ScenarioError(f"cannot read scenario {path}: {error}") from error
    version = data.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ScenarioError(f"{path}: format_version {version} needs a newer flushcheck")
    if (name := data.pop("path", paths.DEFAULT)) not in paths.NAMES:
        raise ScenarioError(f"{path}: path is {name!r}, not one of {', '.join(paths.NAMES)}")
    try:
        return paths.named(name).scenario.model_validate(data)
    except ValidationError as error:
        problems = complaints(error)
        raise ScenarioError("\n  ".join([f"{path} is not a scenario:", *problems])) from error


def complaints(error: ValidationError) -> list[str]:
    return [f"{_field(item['loc'])}: {item['msg']}".removeprefix(": ") for item in error.errors()]


def _field(location: tuple[int | str, ...]) -> str:
    parts = [f"[{part}]" if isinstance(part, int) else f".{part}" for part in location]
    return "".join(parts).removeprefix(".")
