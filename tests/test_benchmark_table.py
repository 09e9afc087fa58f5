"""The benchmark runner's verdicts, from made-up measurements."""

import pytest

from benchmarks.speed import table
from benchmarks.speed.case import Baseline, Case


def measured(seconds):
    return {"seconds": seconds, "megabytes": 100}


@pytest.mark.parametrize(
    ("peer", "target", "seconds", "missed"),
    [
        ("arch", None, 1.1, True),
        ("arch", None, 0.9, False),
        ("arch", 2, 0.9, True),
        ("arch", 0.5, 1.1, True),
        (Baseline("a scan"), None, 9, False),
        (Baseline("a scan"), 0.5, 2.1, True),
    ],
)
def test_only_a_baseline_may_be_faster_than_ours(peer, target, seconds, missed):
    row = table.row(Case("job", None, {}, target), measured(seconds), {peer: measured(1)}, None)
    assert (table.MISSED in row) == missed


def test_growth_is_against_the_nearest_smaller_case_of_the_same_job():
    earlier = {"fit, 1,000 rows": 1, "fit, 100,000 rows": 10, "plot, 500,000 rows": 1, "fit": 5}
    assert table.growth("fit, 1 million rows", 300, earlier) == pytest.approx(3)
    assert table.growth("fit, 1,000 rows", 1, earlier) is None
    assert table.MISSED in table.row(Case("fit", None, {}), measured(1), {}, 3.0)
