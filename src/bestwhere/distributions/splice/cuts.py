"""Choosing the cuts of a splice on some rows, so that the others can judge its families."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np

from bestwhere.arrays import Bools, Floats, Seed
from bestwhere.distributions.sample import Sample
from bestwhere.distributions.selection.candidates import Candidate
from bestwhere.distributions.selection.compare import fit_each
from bestwhere.errors import InputError

# A third of the rows choose the cuts. More than this many would move them too little to matter.
_MOST_CHOOSING = 10_000
_FEWEST_IN_A_PIECE = 15
_LEAST_SHARE = 0.02
_TRIES_A_SCAN = 10


def split_rows(sample: Sample, n_pieces: int, rng: Seed) -> tuple[Sample, Sample]:
    """A random part to choose the cuts, and the rest.

    Rows are drawn by rank, so that neither their order nor writing them as counts matters.
    """
    fewest = 3 * _FEWEST_IN_A_PIECE * (n_pieces + 1)
    if sample.n < fewest:
        raise InputError(
            f"Choosing the cuts of {n_pieces} pieces takes at least {fewest} rows, and there are "
            f"{sample.n}. Give them in `cuts=`."
        )
    counts = np.ones(sample.x.size) if sample.counts is None else sample.counts
    order = np.argsort(sample.x)
    size = min(sample.n // 3, _MOST_CHOOSING)
    ranks = np.random.default_rng(rng).choice(sample.n, size, replace=False)
    drawn = order[np.cumsum(counts[order]).searchsorted(ranks, "right")]
    chosen = np.bincount(drawn, minlength=counts.size).astype(float)
    if sample.counts is None:
        return sample.take(chosen > 0), sample.take(chosen == 0)
    first, second = (
        replace(sample, counts=part).take(part > 0) for part in (chosen, counts - chosen)
    )
    return first, second


def choose_cuts(
    sample: Sample,
    n_pieces: int,
    candidates: Callable[[int, Sample], Sequence[Candidate]],
    allowed: Callable[[Floats], Bools],
) -> tuple[float, ...]:
    """The cuts whose best splice has the lowest AIC, searched one at a time, coarse then fine.

    `candidates(k, piece)` gives the families of piece k, and `allowed` says where a cut may go.
    """
    values = sample.values
    # A cut goes midway between two neighbouring values.
    places = values.x[:-1] + np.diff(values.x) / 2
    usable = allowed(places)
    places, widths = places[usable], np.diff(values.x)[usable]
    shares = (np.cumsum(values.w)[:-1] / values.total)[usable]
    ends = np.concatenate([[-np.inf], places, [np.inf]])
    shares, widths = np.concatenate([[0], shares, [1]]), np.concatenate([[0], widths, [0]])
    least = max(_FEWEST_IN_A_PIECE / sample.n, _LEAST_SHARE) * (1 - 1e-9)

    @cache
    def piece_score(k: int, first: int, last: int) -> float:
        share = shares[last] - shares[first]
        if share < least:
            return -np.inf
        piece = sample.within(ends[first], ends[last], open_low=k > 0)
        if piece.upper is not None and np.isinf(piece.upper).any():
            # Rows known only to be large say next to nothing about a tail's shape.
            seen = np.isfinite(piece.upper)
            if np.sum(seen if piece.counts is None else piece.counts[seen]) < _FEWEST_IN_A_PIECE:
                return -np.inf
        fits = fit_each(piece, candidates(k, piece), 0.05)[0].values()
        rows = share * sample.n
        best = max((rows * fit.loglik / fit.n - fit.n_params for fit in fits), default=-np.inf)
        return best + rows * np.log(share)

    def scan(k: int, low: float, high: float) -> None:
        """Move cut k to the best of some places whose shares lie between `low` and `high`."""
        low, high = max(low, shares[at[k - 1]] + least), min(high, shares[at[k + 1]] - least)
        brackets = shares.searchsorted(np.linspace(low, max(low, high), _TRIES_A_SCAN + 1))
        # The widest gap in each bracket is tried, so the valley between two modes is found.
        tries = [int(a + widths[a:b].argmax()) for a, b in pairwise(brackets) if a < b]
        at[k] = max(
            [at[k], *tries],
            key=lambda i: piece_score(k - 1, at[k - 1], i) + piece_score(k, i, at[k + 1]),
        )

    at = [0, *shares.searchsorted(np.arange(1, n_pieces) / n_pieces).tolist(), len(ends) - 1]
    for _ in range(1 if n_pieces == 2 else 2):
        for k in range(1, n_pieces):
            scan(k, 0, 1)
            step = (shares[at[k + 1]] - shares[at[k - 1]]) / _TRIES_A_SCAN
            for reach in (step, step / 5):
                scan(k, shares[at[k]] - reach, shares[at[k]] + reach)
    if any(piece_score(k, *pair) == -np.inf for k, pair in enumerate(pairwise(at))):
        raise InputError(
            f"No cuts were found that leave each of {n_pieces} pieces enough different values and "
            "a family that can hold them. Give the cuts in `cuts=`, or change `families=`."
        )
    return tuple(float(ends[index]) for index in at[1:-1])
