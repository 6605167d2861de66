"""Run stored scenarios on the base and the candidate."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from flushcheck.commands.accepting import add_accept, read_accepted
from flushcheck.commands.options import add_subject, chosen_subject
from flushcheck.events import Progress
from flushcheck.fuzz.replay import load_all
from flushcheck.fuzz.results import Results
from flushcheck.fuzz.rigs import Rigs
from flushcheck.postgres.build import PROFILES
from flushcheck.postgres.subject import Builds
from flushcheck.report.progress import progress
from flushcheck.report.text import finding_text, verdict_text


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE", help="or a folder of them")
    add_options(parser)


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--profile", choices=PROFILES, default="assert", help="default: assert")
    add_accept(parser)
    add_subject(parser)


def chosen_builds(options: Namespace) -> Builds:
    accepted = read_accepted(options.accept)
    with progress() as listener:
        builds = chosen_subject(options, listener).builds(options.profile, listener)
    return replace(builds, accepted=accepted)


def run(options: Namespace) -> int:
    scenarios = load_all(options.files)
    if len(named := {stored.scenario.path for stored in scenarios}) == 1:
        # That decides which of our patches are the default subject.
        (options.path,) = named
    builds = chosen_builds(options)
    total = Results()
    with Rigs(builds) as rigs:
        for stored in scenarios:
            with progress() as listener:
                listener(Progress(f"replaying {stored.path}"))
                results = rigs.replay(stored)
            print(outcome_text(stored.path, results), flush=True)
            total.absorb(results)
            if results.doubt:
                total.cut_short = f"{stored.path} gave no answer"
    print(verdict_text(total, rigs.gaps))
    return total.verdict


def outcome_text(path: Path, results: Results) -> str:
    if results.findings:
        finding = results.findings.by_harm()[0]
        label = "known  " if finding.difference.accepted else "DIFFERS"
        return finding_text(f"{label} {path}", finding) + "\n"
    if results.doubt:
        return f"UNCLEAR {path}: {'; '.join(summary for _, summary in results.problems)}"
    return f"same    {path}"
