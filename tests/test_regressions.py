"""Every file in tests/regressions is a test of our series."""

import pytest

from flushcheck.fuzz.replay import load_all, regressions_folder, replay
from flushcheck.fuzz.results import Verdict
from flushcheck.fuzz.testbed import start_testbed


@pytest.fixture(scope="module")
def testbed(series):
    with start_testbed(series.builds("assert", print)) as running:
        yield running


@pytest.mark.parametrize("stored", load_all([regressions_folder()]), ids=lambda s: s.path.stem)
def test_stored_scenario(testbed, stored):
    results = replay(testbed, stored, patched_publisher=True)
    assert results.verdict is Verdict.NO_DIFFERENCE, results.findings.by_harm() or results.problems
