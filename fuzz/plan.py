"""A plan: what Hypothesis draws and shrinks. It becomes a scenario, which is what is stored."""

from dataclasses import dataclass, field
from functools import cached_property

from flushcheck.fuzz import schema
from flushcheck.fuzz.limits import Limit
from flushcheck.fuzz.scenario import Scenario, Settings, Subscription
from flushcheck.fuzz.schema import Identity, Table, TablePlan
from flushcheck.fuzz.script import Script, TableState
from flushcheck.fuzz.steps import Transaction

SMALLEST_DECODING_KILOBYTES = 64


@dataclass(frozen=True)
class Plan:
    table_plans: tuple[TablePlan, ...]
    transactions: tuple[Transaction, ...]
    subscription: Subscription = field(default_factory=Subscription)
    decoding_kilobytes: int = SMALLEST_DECODING_KILOBYTES
    subscriber_settings: tuple[tuple[str, str | int], ...] = ()
    limits: tuple[tuple[Limit, int], ...] = ()
    patched_publisher: bool = False

    @cached_property
    def script(self) -> Script:
        states = [
            TableState(
                f"t{number}",
                allows_updates=not any(feature.forbids_updates for feature in table.features),
                allows_truncate=not any(feature.forbids_truncate for feature in table.features),
            )
            for number, table in enumerate(self.table_plans, start=1)
        ]
        script = Script(states, self.subscription, self.decoding_kilobytes)
        for transaction in self.transactions:
            transaction.write(script)
        return script

    @cached_property
    def tables(self) -> list[Table]:
        view = schema.view_of([state.name for state in self.script.tables if state.used])
        return [
            Table(
                state.name,
                plan,
                plan.identity or (Identity.PRIMARY_KEY if state.needs_identity else None),
                state.gains_column,
                view,
            )
            for state, plan in zip(self.script.tables, self.table_plans, strict=True)
            if state.used
        ]

    @cached_property
    def scenario(self) -> Scenario:
        publisher: Settings = {}
        if self.script.overflows or self.subscription.streaming != "off":
            publisher["logical_decoding_work_mem"] = f"{self.decoding_kilobytes}kB"
        names = [table.name for table in self.tables]
        return Scenario(
            format_version=1,
            patched_publisher=self.patched_publisher,
            publisher_setup=schema.publisher_setup(self.tables),
            subscriber_setup=schema.subscriber_setup(self.tables),
            workload=tuple(self.script.steps),
            probes=tuple(probe for table in self.tables for probe in table.probes()),
            subscription=self.subscription,
            publisher_settings=publisher,
            subscriber_settings=dict(self.subscriber_settings),
            candidate_settings={limit.name: value for limit, value in self.limits},
            flush_checks={
                rule: query
                for limit, _ in self.limits
                for rule, query in limit.flush_checks(names).items()
            },
        )

    @property
    def size(self) -> tuple[int, int, int]:
        """What shrinking lowers: statements first, then rows, then characters."""
        statements = len(self.scenario.statements)
        return statements, len(self.script.history), len(self.scenario.to_toml())
