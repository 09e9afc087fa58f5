import numpy as np
import pytest

from bestwhere.regions.blend.trees import DEPTH, STEP, Forest, grow, leaf_sums, sketch_rows

N_BINS = [4, 9, 2]


def random_codes(rng, n_rows):
    return np.array([rng.integers(size, size=n_rows) for size in N_BINS], dtype=np.uint16)


def leaves_of(questions, codes):
    return sum(yes[codes[column]] * 2**level for level, (column, yes) in enumerate(questions))


def test_each_level_takes_the_split_that_a_search_of_all_of_them_scores_highest():
    rng = np.random.default_rng(0)
    codes, rows, penalty = random_codes(rng, 400), np.arange(0, 400, 2), 3.0
    sketch = np.c_[rng.normal(size=(200, 3)), rng.random(200)].astype(np.float32)
    ranks = [rng.permutation(size).astype(np.uint16) for size in N_BINS]
    starts = np.cumsum([0, *N_BINS])
    chosen, leaves = grow(codes, rows, sketch, np.arange(3), np.concatenate(ranks), starts, penalty)

    def score(questions):
        own = leaves_of(questions, codes)[rows]
        sums = [sketch[own == leaf].sum(axis=0) for leaf in set(own)]
        return sum((s[:3] ** 2).sum() / (s[3] + penalty) for s in sums)

    every = [(c, ranks[c] > cut) for c in range(3) for cut in range(N_BINS[c] - 1)]
    asked = [(c, ranks[c] > cut) for c, cut in chosen]
    for level in range(DEPTH):
        highest = max(score([*asked[:level], question]) for question in every)
        assert score(asked[: level + 1]) == pytest.approx(highest, rel=1e-4)
    np.testing.assert_array_equal(leaves, leaves_of(asked, codes))


def test_leaf_sums_are_the_gradient_and_hessian_of_each_leafs_rows():
    rng = np.random.default_rng(1)
    leaves, rows = rng.integers(3, size=600).astype(np.uint8), np.arange(100, 600)
    # Eighths, whose sums are exact in single precision.
    offsets = (rng.integers(-16, 17, (600, 2, 5)) / 8).astype(np.float32)
    slope, curvature = rng.integers(-16, 17, (500, 2)) / 8, rng.integers(9, size=(500, 2)) / 8
    gradient, hessian = leaf_sums(rows, slope, curvature, offsets, leaves)
    inside, own = np.eye(2**DEPTH)[leaves[rows]], offsets[rows]
    np.testing.assert_allclose(gradient, np.einsum("nl,nk,nka->la", inside, slope, own))
    np.testing.assert_allclose(
        hessian, np.einsum("nl,nk,nka,nkb->lab", inside, curvature, own, own)
    )


def test_a_sketch_is_the_gradient_and_curvature_along_its_directions():
    rng = np.random.default_rng(3)
    offsets, directions = (rng.normal(size=s).astype(np.float32) for s in [(60, 2, 4), (4, 3)])
    rows, slope, curvature = np.arange(10, 60), rng.normal(size=(50, 2)), rng.random((50, 2))
    mixed = offsets[rows] @ directions
    expected = np.c_[
        np.einsum("nk,nks->ns", slope, mixed), np.einsum("nk,nks->n", curvature, mixed**2)
    ]
    sketch = sketch_rows(rows, slope, curvature, offsets, directions)
    np.testing.assert_allclose(sketch, expected, atol=1e-4)


@pytest.mark.parametrize("n_models", [2, 5])
def test_a_forest_totals_the_leaves_found_by_walking_each_tree(n_models):
    rng = np.random.default_rng(2)
    codes = random_codes(rng, 50)
    questions = [
        [(c, rng.random(N_BINS[c]) < 0.5) for c in rng.choice([0, 2], DEPTH).tolist()]
        for _ in range(70)
    ]
    steps = rng.integers(-(2**15), 2**15, size=(70, 2**DEPTH, n_models)).astype(np.int16)
    forest = Forest(questions, steps)
    walked = sum(STEP * own[leaves_of(q, codes)] for q, own in zip(questions, steps, strict=True))
    np.testing.assert_array_equal(forest.total(codes[forest.columns]), walked)
