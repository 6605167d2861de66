"""Check the spec, build, replay regressions and the spec's behaviours, fuzz, shrink and report."""

import secrets
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from flushcheck.commands.options import add_subject, chosen_subject, seconds
from flushcheck.commands.workers import Spread, add_workers, chosen_spread
from flushcheck.errors import FlushcheckError, SpecError, UsageError
from flushcheck.events import Listener, Stage
from flushcheck.fuzz.abilities import probe
from flushcheck.fuzz.behaviours.run import BehaviourRun
from flushcheck.fuzz.behaviours.sources import covering_behaviours
from flushcheck.fuzz.replay import Stored, load_all, regressions_folder, replay
from flushcheck.fuzz.results import Results
from flushcheck.fuzz.search import Search
from flushcheck.fuzz.testbed import Testbed, start_testbed
from flushcheck.postgres.build import PROFILES
from flushcheck.postgres.coverage import changed_lines
from flushcheck.postgres.subject import Sources
from flushcheck.report import files
from flushcheck.report.coverage import coverage_text
from flushcheck.report.files import Run
from flushcheck.report.progress import progress
from flushcheck.report.text import finding_text, plural, verdict_text
from flushcheck.spec import tlc


def configure(parser: ArgumentParser) -> None:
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
    add_workers(parser)
    add_subject(parser)


def run(options: Namespace) -> int:
    seed = secrets.randbelow(10**9) if options.seed is None else options.seed
    regressions = [] if options.no_regressions else load_all([regressions_folder()])
    with progress() as listener, chosen_spread(options) as spread:
        subject = chosen_subject(options, listener)
        if options.profile != "assert" and not isinstance(subject, Sources):
            raise UsageError("--profile needs source to build, not existing installations")
        files.claim(options.out)
        _check_spec(listener)
        builds = subject.builds(options.profile, listener)
        with start_testbed(builds) as testbed:
            run = Run(builds.description, seed, probe(testbed, builds), Results())
            listener(Stage(f"Checking {run.subject}, on PostgreSQL {run.abilities.base_version}"))
            try:
                _test(testbed, run, regressions, options.seconds, spread, listener)
            except KeyboardInterrupt:
                run.results.cut_short = "the run was interrupted"
            except (FlushcheckError, OSError) as error:
                run.results.cut_short = str(error)
            if options.profile == "coverage" and isinstance(subject, Sources):
                counts = testbed.folder.coverage_counts
                run = replace(run, coverage=changed_lines(subject, builds.candidate, counts))
    _report(options.out, run)
    return run.results.verdict


def _check_spec(listener: Listener) -> None:
    listener(Stage("Checking the spec with TLC"))
    result = tlc.check(tlc.default_config())
    if not result.as_expected:
        raise SpecError(f"the spec's default config fails: {result.summary}")
    listener(Stage(f"  {result.summary}"))


def _test(
    testbed: Testbed,
    run: Run,
    regressions: list[Stored],
    seconds: float,
    spread: Spread,
    listener: Listener,
) -> None:
    if regressions:
        listener(Stage(f"Replaying {plural(len(regressions), 'stored scenario')}"))
    for stored in regressions:
        results = replay(testbed, stored, run.abilities.patched_publisher)
        run.results.absorb(results)
        for finding in results.findings.by_harm():
            listener(Stage(f"Found, by {finding.origin}: {finding.difference.summary}"))
    behaviours = covering_behaviours()
    listener(Stage(f"Acting out {plural(len(behaviours), 'behaviour')} of the spec"))
    BehaviourRun(testbed, run.abilities, run.results, listener).run(behaviours)
    listener(Stage(f"Fuzzing for {seconds:g} s with seed {run.seed}"))
    spread.fuzz(Search(testbed, run.abilities, run.results, listener, seconds), run.seed)
    if not (run.results.cases or regressions):
        run.results.cut_short = "no case was compared"


def _report(out: Path, run: Run) -> None:
    report = files.write(out, run)
    findings = zip(run.results.findings.by_harm(), report["findings"], strict=True)
    for number, (finding, entry) in enumerate(findings, start=1):
        print(f"\n{finding_text(f'{number}.', finding)}\n  scenario:    {out / entry['scenario']}")
    for entry in report["problems"]:
        times = plural(entry["count"], "case")
        print(f"\n[{entry['kind']}] {entry['summary']} ({times}; {out / entry['scenario']})")
    if run.coverage is not None:
        print(f"\n{coverage_text(run.coverage)}")
    print(f"\n{verdict_text(run.results, run.abilities.gaps)}")
    print(f"Seed {run.seed}. Report: {out / 'report.json'}")
