"""The machinery that a scenario uses beyond plain rows, keys and constraints."""

import re

from flushcheck.fuzz.scenario import ALL_TABLES, AnyScenario, SqlScenario

_IN_SETUP = {
    "a generated column": r"GENERATED ALWAYS AS \(",
    "partitions": r"PARTITION BY",
    "another owner": r"OWNER TO",
}
# {call} matches a call of any function that can see the database.
_USER_CODE = {
    "a trigger": r"CREATE (CONSTRAINT )?TRIGGER",
    "user code in a check": r"(?:CREATE|ALTER) TABLE .*CHECK \({call}|CREATE (?:OPERATOR <|CAST)",
    "user code in an index": r"(?:INDEX|OPERATOR CLASS) .*{call}",
    "user code in a domain": r"CREATE DOMAIN .*{call}",
    "user code in a column's value": r"(?:DEFAULT |ALWAYS AS \()(?:\w+\()?{call}",
    "user code in a partition key": r"PARTITION BY .*{call}",
}
USER_CODE = frozenset(_USER_CODE)


def needs(scenario: AnyScenario) -> frozenset[str]:
    if isinstance(scenario, SqlScenario):
        return events(scenario)
    local = "\n".join(step.statement for step in scenario.workload if step.node == "subscriber")
    setup = "\n".join([*scenario.subscriber_setup, local])
    workload = "\n".join(step.sql for step in scenario.workload)
    functions = [r"\w+_to_xml", *re.findall(r"CREATE FUNCTION (\w+)", setup, re.I)]
    call = rf"(?:{'|'.join(functions)})\("
    options = scenario.subscription
    used = {
        **{
            name: re.search(pattern.format(call=call), setup, re.I)
            for name, pattern in (_IN_SETUP | _USER_CODE).items()
        },
        f"streaming = {options.streaming}": options.streaming != "off",
        "two-phase commit": options.two_phase and re.search("PREPARE TRANS", workload, re.I),
        "DDL on the publisher": re.search("ALTER TABLE", workload, re.I),
        "the patch on the publisher too": scenario.patched_publisher,
        "a publication's filter or options": scenario.publication != ALL_TABLES,
    }
    return frozenset(name for name, present in used.items() if present) | events(scenario)


def events(scenario: AnyScenario) -> frozenset[str]:
    """What the verdict counts cases by. For apply, that is what else happens to the subscriber."""
    if isinstance(scenario, SqlScenario):
        return _machinery(scenario)
    local = [step.statement.upper() for step in scenario.workload if step.node == "subscriber"]
    used = {
        "table sync": scenario.subscription.copy_data or any("REFRESH PUB" in s for s in local),
        "local transaction": any(statement.startswith("BEGIN") for statement in local),
        "local DDL": any(re.search(r"\b(CREATE|ALTER TABLE)\b", statement) for statement in local),
        "cascade": scenario.cascade,
        "standby": scenario.standby,
    }
    named = (step.event for step in scenario.workload if step.event)
    return frozenset([*named, *(name for name, present in used.items() if present)])


def _machinery(scenario: SqlScenario) -> frozenset[str]:
    text = "\n".join([*scenario.statements, *(f"{n} = {v}" for n, v in scenario.options.items())])
    used = (name for name, pattern in scenario.features.items() if re.search(pattern, text, re.I))
    return frozenset([*used, *(step.event for step in scenario.workload if step.event)])
