import numpy as np
import pytest

from examples import length_biased_table, two_mode_splice


@pytest.mark.parametrize("n", length_biased_table.PUBLISHED)
def test_table_1_is_reproduced_within_monte_carlo_error(n):
    means, errors = length_biased_table.mean_statistics(n, runs=80)
    assert (np.abs(means - length_biased_table.PUBLISHED[n]) < 3 * errors).all()


def test_example_2_keeps_the_papers_two_families_on_each_side():
    found = two_mode_splice.decisions(runs=60)
    staying = {name for name, (_, stays) in found.items() if stays}
    assert staying == {"logistic", "laplace", "gamma", "weibull_min"}


@pytest.mark.parametrize("example", [length_biased_table, two_mode_splice])
def test_the_scripts_print_every_family(example, capsys):
    example.main(runs=2)
    printed = capsys.readouterr().out
    assert all(name in printed for name in np.hstack(example.FAMILIES))
