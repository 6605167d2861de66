"""Check the spec, build, replay regressions and the spec's behaviours, fuzz, shrink and report."""

import secrets
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from flushcheck.cache import sha256
from flushcheck.commands.accepting import add_accept, read_accepted
from flushcheck.commands.options import (
    add_path,
    add_subject,
    chosen_subject,
    seconds,
    subject_words,
)
from flushcheck.commands.workers import Spread, add_workers, chosen_spread
from flushcheck.errors import FlushcheckError, UsageError
from flushcheck.events import Listener, Progress, Stage
from flushcheck.export.standalone import evidence
from flushcheck.fuzz import paths
from flushcheck.fuzz.abilities import probe
from flushcheck.fuzz.behaviours.run import BehaviourRun
from flushcheck.fuzz.behaviours.sources import covering_behaviours
from flushcheck.fuzz.replay import Stored, regressions, replay
from flushcheck.fuzz.results import Results
from flushcheck.fuzz.rig import Rig
from flushcheck.fuzz.search import Search
from flushcheck.fuzz.testbed import Testbed
from flushcheck.postgres.build import PROFILES
from flushcheck.postgres.patches import series_files
from flushcheck.postgres.subject import Sources
from flushcheck.report import files
from flushcheck.report.coverage import coverage_text
from flushcheck.report.page import read_stored, write_page
from flushcheck.report.progress import progress
from flushcheck.report.run import Run
from flushcheck.report.text import finding_text, plural, since_text
from flushcheck.since import read_since
from flushcheck.spec.manifest import config_named
from flushcheck.spec.remembered import expected_result
from flushcheck.timeline.counterexample import Explanation, explain_all


def configure(parser: ArgumentParser) -> None:
    add_path(parser)
    parser.add_argument(
        "--seconds",
        type=seconds,
        default=120.0,
        metavar="N",
        help="time spent fuzzing, apart from shrinking (default: 120)",
    )
    parser.add_argument("--seed", type=int, metavar="N", help="default: a random one")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("flushcheck-out"),
        metavar="DIR",
        help="where the report goes (default: flushcheck-out)",
    )
    parser.add_argument("--no-regressions", action="store_true", help="skip the stored scenarios")
    parser.add_argument(
        "--profile",
        choices=PROFILES,
        default="assert",
        help="coverage lists the patch's lines not reached; sanitize adds ASan and UBSan",
    )
    parser.add_argument(
        "--since", type=Path, metavar="OLD_OUT", help="replay an earlier report's findings first"
    )
    add_accept(parser)
    add_workers(parser)
    add_subject(parser)


def run(options: Namespace) -> int:
    seed = secrets.randbelow(10**9) if options.seed is None else options.seed
    path = paths.named(options.path)
    stored = [] if options.no_regressions else regressions(path.name)
    since = options.since and read_since(options.since, options.profile, path.name)
    accepted = read_accepted(options.accept)
    rules: list[Explanation] = []
    with progress() as listener, chosen_spread(options) as spread:
        subject = chosen_subject(options, listener)
        if options.profile != "assert" and not isinstance(subject, Sources):
            raise UsageError("--profile needs source to build, not existing installations")
        read_stored(options.out / "bench.json")
        files.claim(options.out)
        _check_spec(path.spec, listener)
        builds = replace(subject.builds(options.profile, listener), accepted=accepted)
        with path.start(builds) as rig:
            run = Run(
                builds.description,
                seed,
                probe(rig, builds),
                Results(paths={path.name}),
                path=path.name,
                changed_files=builds.changed_files or (),
                profile=options.profile,
                replay_options=_replay_options(options),
                patch_files=_patch_files(options),
                since=since,
                accepted=accepted,
            )
            listener(Stage(f"Checking {run.subject}, on PostgreSQL {run.abilities.base_version}"))
            try:
                _test(rig, run, stored, options.seconds, spread, listener)
            except KeyboardInterrupt:
                run.results.cut_short = "the run was interrupted"
            except (FlushcheckError, OSError) as error:
                run.results.cut_short = str(error)
            if since:
                since.settle(run.results)
            # Saved now, in case what follows is cut short.
            files.write(options.out, run)
            with suppress(KeyboardInterrupt):
                _gather_evidence(rig, run, listener)
                if path.name == paths.DEFAULT:
                    listener(Progress("TLC is finding a counterexample for each rule"))
                    rules = explain_all()
    _report(options.out, run, rules)
    return run.results.verdict


def _replay_options(options: Namespace) -> tuple[str, ...]:
    profile = [] if options.profile == "assert" else ["--profile", options.profile]
    accept = ["--accept", str(options.accept)] if options.accept else []
    return (*subject_words(options), *profile, *accept)


def _patch_files(options: Namespace) -> tuple[tuple[str, str], ...]:
    found = (file for path in options.patch or () for file in series_files(path))
    return tuple((file.name, sha256(file)) for file in found if file.is_file())


def _check_spec(config: str, listener: Listener) -> None:
    listener(Stage("Checking the spec with TLC"))
    listener(Stage(f"  {expected_result(config_named(config)).summary}"))


def _test(
    rig: Rig[Any],
    run: Run,
    scenarios: list[Stored],
    seconds: float,
    spread: Spread,
    listener: Listener,
) -> None:
    if run.since:
        listener(Stage(f"Replaying {plural(len(run.since.findings), 'earlier finding')}"))
        for earlier in run.since.findings:
            earlier.replay(rig, run.abilities, run.results)
            listener(Stage(f"  {earlier.status}: {earlier.entry.summary}"))
    if scenarios:
        listener(Stage(f"Replaying {plural(len(scenarios), 'stored scenario')}"))
    for stored in scenarios:
        results = replay(rig, stored, run.abilities.patched_publisher)
        run.results.absorb(results)
        for finding in results.findings.by_harm():
            listener(Stage(f"Found, by {finding.origin}: {finding.difference.summary}"))
    if isinstance(rig, Testbed):
        behaviours = covering_behaviours()
        listener(Stage(f"Acting out {plural(len(behaviours), 'behaviour')} of the spec"))
        BehaviourRun(rig, run.abilities, run.results, listener).run(behaviours)
    listener(Stage(f"Fuzzing for {seconds:g} s with seed {run.seed}"))
    spread.fuzz(Search(rig, run.abilities, run.results, listener, seconds), run.seed)
    if not (run.results.cases or scenarios):
        run.results.cut_short = "no case was compared"


def _gather_evidence(rig: Rig[Any], run: Run, listener: Listener) -> None:
    if not isinstance(rig, Testbed):
        run.evidence.update({n: "its .psql.sql file has the steps" for n, _ in run.numbered})
        return
    if run.numbered:
        listener(Stage("Writing a standalone test for each finding, and trying it on both sides"))
    for number, finding in run.numbered:
        listener(Progress(f"finding {number} of {len(run.numbered)}"))
        try:
            run.evidence[number] = evidence(rig, finding)
        except (FlushcheckError, OSError) as error:
            run.evidence[number] = str(error)


def _report(out: Path, run: Run, rules: list[Explanation]) -> None:
    report = files.write(out, run)
    entries = report["findings"] + report["accepted"]
    for (number, finding), entry in zip(run.numbered, entries, strict=True):
        heading = f"{number}. ({entry['status']})" if run.since else f"{number}."
        print(f"\n{finding_text(heading, finding)}\n  scenario:    {out / entry['scenario']}")
        if entry.get("standalone_fails"):
            print(f"  tests:       {out / entry['tap']}, {out / entry['sh']}")
        else:
            print(f"  {entry['standalone_note']}")
    for entry in report["problems"]:
        times = plural(entry["count"], "case")
        print(f"\n[{entry['kind']}] {entry['summary']} ({times}; {out / entry['scenario']})")
    for unused in run.accepted_in_vain:
        print(f"\nAccepted, but not seen: [{unused.kind}] {unused.summary}")
    if run.since:
        print(f"\n{since_text(run.since)}")
    if run.coverage is not None:
        print(f"\n{coverage_text(run.coverage)}")
    print(f"\n{report['verdict_text']}")
    print(f"Seed {run.seed}. Report: {out / 'report.json'}")
    print(f"To read: {write_page(out, rules)}. To send: {out / 'review.txt'}")
