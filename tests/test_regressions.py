"""Every file in tests/regressions is a test."""

import pytest

from flushcheck.fuzz.replay import load_all, regressions_folder, replay
from flushcheck.fuzz.results import Verdict


@pytest.mark.parametrize("stored", load_all([regressions_folder()]), ids=lambda s: s.path.stem)
def test_stored_scenario(testbed, stored):
    results = replay(testbed, stored, patched_publisher=True)
    assert results.verdict is Verdict.NO_DIFFERENCE, results.findings.by_harm() or results.problems
