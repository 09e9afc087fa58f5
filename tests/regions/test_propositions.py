"""The in-sample statements of section 2 of Figini, Uberti and Torrente, on given partitions."""

from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bestwhere.confidence.design import Design
from bestwhere.regions.switching import sum_gaps

seeds = st.integers(0, 10**6)


def model_of_models_loss(losses, region):
    n_regions = region.max() + 1
    models = sum_gaps(region, n_regions, losses, Design(), best=0).argmin(axis=1)
    return losses[np.arange(len(losses)), models[region]].sum()


def refinement(region, rng):
    return np.unique(region * 3 + rng.integers(3, size=len(region)), return_inverse=True)[1]


@given(seeds, st.integers(1, 60), st.integers(1, 6))
def test_proposition_2_6_no_worse_than_any_model(seed, n, m):
    rng = np.random.default_rng(seed)
    losses, region = rng.exponential(size=(n, m)), rng.integers(5, size=n)
    assert model_of_models_loss(losses, region) <= losses.sum(axis=0).min() + 1e-9


@given(seeds, st.integers(1, 60), st.integers(1, 6))
def test_proposition_2_8_a_refinement_is_no_worse(seed, n, m):
    rng = np.random.default_rng(seed)
    losses, region = rng.exponential(size=(n, m)), rng.integers(4, size=n)
    finer = refinement(region, rng)
    assert model_of_models_loss(losses, finer) <= model_of_models_loss(losses, region) + 1e-9


@given(seeds)
def test_corollary_2_9_successive_refinements_fall_to_the_best_of_each_row(seed):
    rng = np.random.default_rng(seed)
    losses, partitions = rng.exponential(size=(50, 4)), [np.zeros(50, dtype=int)]
    for _ in range(4):
        partitions.append(refinement(partitions[-1], rng))
    totals = [model_of_models_loss(losses, region) for region in [*partitions, np.arange(50)]]
    assert all(finer <= coarser + 1e-9 for coarser, finer in pairwise(totals))
    assert np.isclose(totals[-1], losses.min(axis=1).sum())


@given(seeds)
def test_proposition_2_11_no_worse_than_any_average_of_nested_models(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 6, 40)
    y = np.sin(x) + rng.normal(0, 0.3, 40)
    predictions = np.column_stack([np.polyval(np.polyfit(x, y, degree), x) for degree in (1, 2, 3)])
    average = predictions @ rng.dirichlet(np.ones(3))
    total = model_of_models_loss((predictions - y[:, None]) ** 2, rng.integers(4, size=40))
    assert total <= ((average - y) ** 2).sum() + 1e-9
