import json
import pickle

import numpy as np
import pytest

import bestwhere as bw
from bestwhere.distributions.groups import analyse_groups

THREE = ["lognorm", "gamma", "weibull_min"]
LABELS = [("fire",), ("motor",), ("marine",), (None,)]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 4, 1000)
    x = np.where(codes == 0, rng.lognormal(size=1000), rng.weibull(2, 1000))
    return {"x": x, "counts": rng.integers(1, 3, 1000)}, codes


@pytest.mark.parametrize("analysis", [bw.compare_distributions, bw.splice])
def test_each_group_gets_the_result_of_a_call_on_its_own_rows(table, analysis, tmp_path):
    rows, codes = table
    found = analyse_groups(analysis, rows, codes, LABELS, by=["line"], families=THREE)
    assert list(found.results) == LABELS and not found.failures
    alone = analysis(rows["x"][codes == 2], families=THREE, counts=rows["counts"][codes == 2])
    assert found.to_dict()["groups"][2] == {"group": ["marine"], **alone.to_dict()}
    found.save(tmp_path / "groups.json")
    for again in (bw.load(tmp_path / "groups.json"), pickle.loads(pickle.dumps(found))):
        assert again.to_dict() == json.loads(json.dumps(found.to_dict(), allow_nan=False))
        assert repr(again) == repr(found)


def test_one_groups_failure_is_reported_by_table_row_and_the_others_finish(table):
    rows, codes = table
    row = np.flatnonzero(codes == 1)[40]
    x = np.where(np.arange(1000) == row, np.nan, rows["x"])
    found = analyse_groups(bw.compare_distributions, {"x": x}, codes, LABELS, families=THREE)
    assert list(found.failures) == [("motor",)] and len(found.results) == 3
    assert found.failures["motor",].startswith(f"The value in row {row} is missing")
    assert found.cautions[0] == "1 of 4 groups could not be analysed."
    assert "fits best in 2 of 3 groups" in repr(found) and "(missing)" in repr(found)


def test_groups_that_all_fit_badly_say_so_first_and_share_one_caution(table):
    _, codes = table
    rng = np.random.default_rng(1)
    x = rng.normal(rng.choice([5, 20], 1000), 0.5)
    found = analyse_groups(bw.compare_distributions, {"x": x}, codes, LABELS, families=THREE)
    assert repr(found).startswith("No group is described well")
    [caution] = [each for each in found.cautions if "fits badly" in each]
    assert caution.startswith("In group fire, and with other figures in 3 more: ")


def test_results_do_not_depend_on_the_number_of_workers(table):
    def run(n_jobs):
        options = {"goodness_of_fit": True, "n_resamples": 19, "rng": 1}
        options |= {"families": THREE[:2], "n_jobs": n_jobs}
        return analyse_groups(bw.compare_distributions, *table, LABELS, **options).to_dict()

    assert run(2) == run(1)


def test_a_wrong_option_is_an_error_and_not_a_list_of_failures(table):
    with pytest.raises(bw.InputError, match=r"^There is no family 'gama'"):
        analyse_groups(bw.compare_distributions, *table, LABELS, families=["gama"])


def test_too_many_groups_are_refused(table):
    with pytest.raises(bw.InputError, match="groups is past the limit"):
        analyse_groups(bw.compare_distributions, *table, range(2_000_000))
