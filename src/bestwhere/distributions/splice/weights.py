"""The weight of each piece in a splice, and how far the splice lies from the data.

Pieces do not overlap, so every criterion separates into a few numbers per piece and family:

    kl          w_k = n_k / n
    hellinger   w_k ∝ a_k²,  a_k = ∫ √(ĥ f_k)
    l2          minimise Σ w_k² c_k − 2 w_k b_k,  c_k = ∫ f_k²,  b_k = (1/n) Σ_{x in k} f_k(x)

ĥ counts the rows in windows that hold about equally many, and f_k is averaged over the same
windows. One fixed width would be all spikes in a heavy tail, and starve the tail of weight.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from bestwhere.arrays import Floats
from bestwhere.distributions.result import Fit
from bestwhere.distributions.sample import Sample
from bestwhere.distributions.selection.goodness import Empirical

CRITERIA = ("kl", "hellinger", "l2")


@dataclass(frozen=True)
class Overlap:
    """What one family on one piece contributes to the weights and the distances."""

    # The piece's share of the rows, n_k / n.
    share: float
    # a_k.
    affinity: float
    # ∫ ĥ², ∫ ĥ f_k and ∫ f_k² over the piece's windows.
    data_square: float
    cross: float
    model_square: float
    # b_k and c_k; computed only for the "l2" criterion.
    mean_density: float = 0.0
    square: float = 1.0


def measure_overlaps(
    fits: Mapping[str, Fit], piece: Sample, share: float, criterion: str
) -> dict[str, Overlap]:
    """The overlap of each fit with the rows of its piece. `fits` has the best first."""
    best, values = next(iter(fits.values())), piece.values
    edges = _windows(piece, best.discrete)
    widths = np.diff(edges)
    cumulative = Empirical(piece, edges).beside(best.distribution)[0]
    # Rows on the floor of a closed piece belong to its first window.
    observed = share * np.diff(cumulative[1:], prepend=0).clip(0)
    overlaps = {}
    for name, fit in fits.items():
        distribution = fit.distribution
        expected = np.diff(distribution.cdf(edges)).clip(0)
        overlaps[name] = Overlap(
            share,
            affinity=float(np.sqrt(observed * expected).sum()),
            data_square=float(observed @ (observed / widths)),
            cross=float(observed @ (expected / widths)),
            model_square=float(expected @ (expected / widths)),
        )
        if criterion == "l2":
            # ∫ f² = ∫₀¹ f(F⁻¹(u)) du.
            nodes, weights = special.roots_legendre(200)
            overlaps[name] = replace(
                overlaps[name],
                mean_density=float(share * values.average(distribution.pdf(values.x))),
                square=float(distribution.pdf(distribution.ppf((nodes + 1) / 2)) @ weights / 2),
            )
    return overlaps


def _windows(piece: Sample, discrete: bool) -> Floats:
    """The edges of about 2 n^⅓ windows. An open end stops just past the last value."""
    x, n = piece.values.x, piece.n_effective
    count = int(min(2 * n ** (1 / 3), 64))
    last = np.unique(x.searchsorted(piece.values.quantile(np.arange(1, count) / count)))
    last = last[last < x.size - 1]
    low, high = piece.region
    if discrete:
        return np.concatenate([[x[0] - 0.5], x[last] + 0.5, [x[-1] + 0.5]])
    margin = piece.values.sd / n
    low, high = (
        (x[0] - margin if np.isinf(low) else low),
        (x[-1] + margin if np.isinf(high) else high),
    )
    return np.unique(np.concatenate([[low], (x[last] + x[last + 1]) / 2, [high]]))


def piece_weights(chosen: Sequence[Overlap], criterion: str) -> Floats:
    """The weights of a splice of one family per piece."""
    level = _level([[overlap] for overlap in chosen], [True] * len(chosen), criterion)
    claims = _claims(chosen, criterion, level)
    return claims / claims.sum()


def hellinger_distance(chosen: Sequence[Overlap], weights: Floats) -> float:
    """√(1 − ∫ √(ĥ f)), between 0 and 1."""
    affinity = np.sqrt(weights) @ [overlap.affinity for overlap in chosen]
    return float(np.sqrt(max(1 - affinity, 0.0)))


def l2_distance(chosen: Sequence[Overlap], weights: Floats) -> float:
    """√∫ (ĥ − f)²."""
    square = sum(
        overlap.data_square - 2 * weight * overlap.cross + weight**2 * overlap.model_square
        for overlap, weight in zip(chosen, weights, strict=True)
    )
    return float(np.sqrt(max(square, 0.0)))


def extreme_choices(
    pieces: Sequence[Sequence[Overlap]], criterion: str
) -> Iterator[tuple[int, ...]]:
    """A few members, as one position per piece, among which every quantile has its extremes.

    Given the family of the piece that a quantile falls in, the quantile is lowest when the
    pieces below claim all the weight they can and those above the least, and highest the other
    way round. That leaves two members per family, in place of the whole product.
    """
    for home, families in enumerate(pieces):
        for position, overlap in enumerate(families):
            offers = [*pieces[:home], [overlap], *pieces[home + 1 :]]
            for heavy_below in (True, False):
                heavy = [(piece < home) == heavy_below for piece in range(len(pieces))]
                choice, _ = _pick(offers, heavy, criterion, _level(offers, heavy, criterion))
                choice[home] = position
                yield tuple(choice)


def _claims(overlaps: Sequence[Overlap], criterion: str, level: float) -> Floats:
    """Weights up to a common factor. `level` is the Lagrange multiplier of Σ w = 1 under L2."""
    if criterion == "kl":
        return np.array([overlap.share for overlap in overlaps])
    if criterion == "hellinger":
        return np.array([overlap.affinity**2 for overlap in overlaps])
    return np.array([max(each.mean_density - level, 0.0) / each.square for each in overlaps])


def _pick(
    offers: Sequence[Sequence[Overlap]], heavy: Sequence[bool], criterion: str, level: float
) -> tuple[list[int], float]:
    """Each piece's heaviest or lightest family at this level, and their total claim."""
    choice, total = [], 0.0
    for families, most in zip(offers, heavy, strict=True):
        claims = _claims(families, criterion, level)
        choice.append(int(claims.argmax() if most else claims.argmin()))
        total += claims[choice[-1]]
    return choice, total


def _level(offers: Sequence[Sequence[Overlap]], heavy: Sequence[bool], criterion: str) -> float:
    if criterion != "l2":
        return 0.0
    # Only now: it is slow to import, and the other criteria do without it.
    from scipy import optimize

    # At the lower end some piece claims at least 2 whichever family it picks; at the top none does.
    low = max(min(each.mean_density - 2 * each.square for each in piece) for piece in offers)
    high = max(each.mean_density for piece in offers for each in piece)
    return optimize.brentq(
        lambda level: _pick(offers, heavy, criterion, level)[1] - 1,
        low,
        high,
        xtol=1e-14 * min(each.square for piece in offers for each in piece),
    )
