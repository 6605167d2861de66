"""Print a scenario as a TAP test or a shell script that needs only PostgreSQL."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from flushcheck.commands.options import add_subject, chosen_subject
from flushcheck.errors import ScenarioError
from flushcheck.events import Stage
from flushcheck.export.scripts import SUFFIXES
from flushcheck.export.standalone import standalone
from flushcheck.fuzz.compare import base_fault
from flushcheck.fuzz.scenario import Scenario, load
from flushcheck.fuzz.switches import without
from flushcheck.fuzz.testbed import start_testbed
from flushcheck.postgres.subject import Installations, Sources
from flushcheck.report.progress import progress


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a scenario")
    parser.add_argument("--format", choices=SUFFIXES, default="tap", help="default: tap")
    add_subject(parser)


def run(options: Namespace) -> int:
    scenario = load(options.file)
    if not isinstance(scenario, Scenario):
        raise ScenarioError(f"{options.file}: only scenarios of the apply path can be exported")
    # Only the base runs, so it can stand alone.
    options.candidate_prefix = options.candidate_prefix or options.base_prefix
    with progress() as listener:
        subject = chosen_subject(options, listener, ours=())
        if isinstance(subject, Sources):
            subject = Sources(subject.base, subject.base, subject.description)
        else:
            subject = Installations(subject.base, subject.base)
        with start_testbed(subject.builds("assert", listener)) as testbed:
            listener(Stage("Running it on the base, for the expected values"))
            try:
                plain = without(scenario, scenario.candidate_settings)
                outcome = testbed.run(plain, careful=True)
            except ScenarioError as error:
                raise ScenarioError(f"{options.file}: {error}") from error
            if fault := base_fault(outcome.base):
                raise ScenarioError(f"{options.file} has no expected values: {fault}")
            if not outcome.base.received_changes:
                raise ScenarioError(f"{options.file}: workload: no change reached the subscriber")
            titled = scenario.model_copy(update={"title": scenario.title or options.file.name})
            test = standalone(testbed, titled, outcome.base)
    sys.stdout.buffer.write(test.text(options.format).encode())
    return 0
