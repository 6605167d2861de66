"""Check the spec, build both servers, replay the regressions, fuzz, shrink and report."""

import secrets
from argparse import ArgumentParser, Namespace
from pathlib import Path

from flushcheck.commands.options import add_subject, chosen_subject, seconds
from flushcheck.errors import FlushcheckError, SpecError
from flushcheck.events import Listener, Stage
from flushcheck.fuzz.abilities import probe
from flushcheck.fuzz.replay import Stored, load_all, regressions_folder, replay
from flushcheck.fuzz.results import Results
from flushcheck.fuzz.search import Search
from flushcheck.fuzz.testbed import Testbed, start_testbed
from flushcheck.report import files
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
    add_subject(parser)


def run(options: Namespace) -> int:
    seed = secrets.randbelow(10**9) if options.seed is None else options.seed
    regressions = [] if options.no_regressions else load_all([regressions_folder()])
    with progress() as listener:
        subject = chosen_subject(options, listener)
        files.claim(options.out)
        _check_spec(listener)
        builds = subject.builds("assert", listener)
        with start_testbed(builds) as testbed:
            run = Run(builds.description, seed, probe(testbed, builds), Results())
            listener(Stage(f"Checking {run.subject}, on PostgreSQL {run.abilities.base_version}"))
            try:
                _test(testbed, run, regressions, options.seconds, listener)
            except KeyboardInterrupt:
                run.results.cut_short = "the run was interrupted"
            except (FlushcheckError, OSError) as error:
                run.results.cut_short = str(error)
    _report(options.out, run)
    return run.results.verdict


def _check_spec(listener: Listener) -> None:
    listener(Stage("Checking the spec with TLC"))
    result = tlc.check(tlc.default_config())
    if not result.as_expected:
        raise SpecError(f"the spec's default config fails: {result.summary}")
    listener(Stage(f"  {result.summary}"))


def _test(
    testbed: Testbed, run: Run, regressions: list[Stored], seconds: float, listener: Listener
) -> None:
    if regressions:
        listener(Stage(f"Replaying {plural(len(regressions), 'stored scenario')}"))
    for stored in regressions:
        results = replay(testbed, stored, run.abilities.patched_publisher)
        run.results.absorb(results)
        for finding in results.findings.by_harm():
            listener(Stage(f"Found, by {finding.origin}: {finding.difference.summary}"))
    listener(Stage(f"Fuzzing for {seconds:g} s with seed {run.seed}"))
    Search(testbed, run.abilities, run.results, listener, seconds).run(run.seed)


def _report(out: Path, run: Run) -> None:
    report = files.write(out, run)
    findings = zip(run.results.findings.by_harm(), report["findings"], strict=True)
    for number, (finding, entry) in enumerate(findings, start=1):
        print(f"\n{finding_text(f'{number}.', finding)}\n  scenario:    {out / entry['scenario']}")
    for entry in report["problems"]:
        times = plural(entry["count"], "case")
        print(f"\n[{entry['kind']}] {entry['summary']} ({times}; {out / entry['scenario']})")
    print(f"\n{verdict_text(run.results, run.abilities.gaps)}")
    print(f"Seed {run.seed}. Report: {out / 'report.json'}")
