"""`splice`: a set of families on each piece of the range, joined into whole distributions."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from bestwhere.arrays import Bools, Floats, Seed
from bestwhere.confidence.vuong import RULES
from bestwhere.distributions.sample import Sample, read_sample
from bestwhere.distributions.selection.candidates import (
    Candidate,
    check_one_kind,
    default_candidates,
    default_caution,
    read_candidates,
)
from bestwhere.distributions.selection.compare import (
    abrupt_floor,
    fit_each,
    misfit_cautions,
    select,
    taken_for_counts,
)
from bestwhere.distributions.splice.cuts import choose_cuts, split_rows
from bestwhere.distributions.splice.result import Splice
from bestwhere.distributions.splice.weights import CRITERIA, measure_overlaps
from bestwhere.errors import (
    InputError,
    check_alpha,
    check_choice,
    check_seed,
    check_whole,
    suggests_options,
)

# How many of the default families place a cut.
_SCOUTS = 4
_REMEDY = "Try other families or cuts, or give a threshold in `region=`."


@suggests_options
def splice(
    x: Any,
    cuts: Any = "auto",
    families: Any = None,
    *,
    region: tuple[float | None, float | None] | None = None,
    criterion: str = "kl",
    rule: str = "stable",
    alpha: float = 0.05,
    n_pieces: int | None = None,
    censored: Any = None,
    counts: Any = None,
    weights: Any = None,
    rng: Seed = 0,
) -> Splice:
    """Fit each piece of the range with its own families, and join those not ruled out.

    Parameters
    ----------
    x : array-like
        A column of independent values, or two columns giving the interval (lower, upper] of each.
    cuts : float, sequence of float or "auto", default "auto"
        Where the pieces meet. Pieces are (low, high], the first closed at both ends. With "auto",
        a third of the rows choose the cuts, the others judge the families, and all fit them.
    families : sequence, optional
        One list of families for every piece, or a list of such lists, lowest piece first. By
        default, or for a piece given as None, a list that suits the piece's range.
    region : (low, high), optional
        The range in which values could be recorded; the splice puts no mass outside it. By
        default it is unbounded, unless 200 or more values pile up against the least of them, well
        above zero, as losses over a reporting threshold do: then it starts there, with a caution.
    criterion : {"kl", "hellinger", "l2"}, default "kl"
        The distance that the pieces' weights minimise. "kl" gives each its share of the rows.
    rule : {"stable", "paper"}, default "stable"
        As in `compare_distributions`.
    alpha : float, default 0.05
        The chance that some piece leaves out its best family.
    n_pieces : int, optional
        For `cuts="auto"`: by default the number of lists in `families`, or else 2.
    censored, counts, weights : optional
        As in `fit`. A censored row's interval must lie within one piece.
    rng : int, numpy.random.Generator or None, default 0
        Picks the rows that choose the cuts.

    Returns
    -------
    Splice
        With `pieces`, `members`, `best` and `quantile(q)`.

    Raises
    ------
    InputError
        If the input is unusable, or some piece has no family that can hold its rows.

    Examples
    --------
    >>> x = np.random.default_rng(1).lognormal(size=2000)
    >>> splice(x, cuts=[5], families=[["lognorm"], ["genpareto"]]).best.families
    ('lognorm', 'genpareto')
    """
    check_alpha(alpha)
    check_choice("rule", rule, RULES)
    check_choice("criterion", criterion, CRITERIA)
    check_seed(rng)
    given = _read_cuts(cuts)
    lists = _read_lists(families, given, n_pieces)
    sample = read_sample(x, region=region, censored=censored, counts=counts, weights=weights)
    named = [candidate for each in lists for candidate in each or ()]
    check_one_kind(named)
    discrete = all(c.family.discrete for c in named) if named else taken_for_counts(sample)
    cautions = sample.cautions + (() if named else default_caution(sample, discrete))
    if sample.n_outside:
        cautions += (f"The {sample.n_outside:,} values outside the region were left out.",)
    if criterion == "l2" and sample.lower is not None:
        raise InputError('`criterion="l2"` needs exact values. Use `criterion="kl"`.')
    if region is None and (floor := abrupt_floor(sample)) is not None:
        sample = sample.within(floor, np.inf)
        cautions += (
            f"The values start abruptly at {floor:g}, which was taken for a reporting threshold: "
            "the splice puts no mass below it. To set another floor, give it in `region=`.",
        )

    def candidates(k: int, piece: Sample, most: int | None = None) -> list[Candidate]:
        return lists[k] or default_candidates(piece, discrete)[:most]

    judging = sample
    if given is None:
        choosing, judging = split_rows(sample, len(lists), rng)
        given = choose_cuts(
            choosing,
            len(lists),
            lambda k, piece: candidates(k, piece, _SCOUTS),
            lambda places: ~_straddled(sample, places),
        )
    _check_cuts(sample, given)

    # The pieces hold different rows, so their sets are independent and their levels multiply.
    each_alpha = -np.expm1(np.log1p(-alpha) / len(lists))
    pieces, overlaps = [], []
    used: dict[str, Candidate] = {}
    for k, (low, high) in enumerate(pairwise([sample.region[0], *given, sample.region[1]])):
        try:
            piece = sample.within(low, high, open_low=k > 0)
            held_out = None if judging is sample else judging.within(low, high, open_low=k > 0)
            offered = candidates(k, piece)
            found = select(piece, offered, rule=rule, alpha=each_alpha, judged_on=held_out)
        except InputError as error:
            raise InputError(f"On the piece {piece_name(low, high)}: {error}") from None
        pieces.append(found)
        overlaps.append(measure_overlaps(found.fits, piece, _share(sample, piece), criterion))
        used |= {each.name: each for each in offered if each.name in found.included}
    result = Splice(
        cuts=given,
        pieces=tuple(pieces),
        overlaps=tuple(overlaps),
        criterion=criterion,
        alpha=float(alpha),
        n_choosing=sample.n - judging.n,
        sample=sample,
    )
    result = replace(result, single=_single_family(result, sample, list(used.values())))
    return replace(result, cautions=(*cautions, *_cautions(result)))


def piece_name(low: float, high: float) -> str:
    if np.isinf(low):
        return f"up to {high:g}"
    return f"above {low:g}" if np.isinf(high) else f"from {low:g} to {high:g}"


def _read_cuts(cuts: Any) -> tuple[float, ...] | None:
    if isinstance(cuts, str):
        check_choice("cuts", cuts, ("auto",))
        return None
    try:
        numbers = np.atleast_1d(np.asarray(cuts, dtype=float))
    except (TypeError, ValueError):
        numbers = np.array([np.nan])
    usable = numbers.ndim == 1 and numbers.size and np.isfinite(numbers).all()
    if not usable or (np.diff(numbers) <= 0).any():
        raise InputError(
            f'`cuts=` must be "auto" or finite numbers in rising order, not {cuts!r}. Correct it.'
        )
    return tuple(numbers.tolist())


def _read_lists(
    families: Any, cuts: tuple[float, ...] | None, n_pieces: Any
) -> list[list[Candidate] | None]:
    """Each piece's candidates, or None where they are left to the default."""
    if n_pieces is not None:
        n_pieces = check_whole("n_pieces", n_pieces, 2, 50)
    if cuts is not None and n_pieces not in (None, len(cuts) + 1):
        raise InputError(f"These cuts make {len(cuts) + 1} pieces. Leave out `n_pieces=`.")
    count = n_pieces if cuts is None else len(cuts) + 1
    nested = isinstance(families, list | tuple) and any(
        each is None or isinstance(each, list | tuple | set | Mapping) for each in families
    )
    if not nested:
        return [None if families is None else read_candidates(families)] * (count or 2)
    if len(families) != (count := count or max(len(families), 2)):
        raise InputError(
            f"There are {count} pieces, and `families=` has lists for {len(families)}. "
            "Give one list for each piece, or one plain list for all."
        )
    return [None if each is None else read_candidates(each) for each in families]


def _straddled(sample: Sample, places: Floats) -> Bools:
    """Whether some censored row could lie on either side of each place."""
    if sample.lower is None or sample.upper is None:
        return np.zeros(places.size, dtype=bool)
    vague = sample.lower < sample.upper
    started = np.sort(sample.lower[vague]).searchsorted(places)
    return started > np.sort(sample.upper[vague]).searchsorted(places, "right")


def _check_cuts(sample: Sample, cuts: tuple[float, ...]) -> None:
    across = _straddled(sample, np.array(cuts))
    if sample.lower is not None and sample.upper is not None and across.any():
        cut = cuts[across.argmax()]
        row = sample.rows[((sample.lower < cut) & (sample.upper > cut)).argmax()]
        raise InputError(
            f"The censored value in row {row} could lie on either side of the cut at {cut:g}. "
            "Move `cuts=` clear of the censored intervals, or fit one family to the whole range."
        )
    # A row censored at a cut lies above it.
    top = sample.x.max() if sample.upper is None else sample.upper.max()
    for cut in (cuts[0], cuts[-1]):
        if not (sample.x.min() <= cut < top and cut > sample.region[0]):
            raise InputError(
                f"The cut at {cut:g} leaves a piece empty: the values run from "
                f"{sample.x.min():g} to {sample.x.max():g}. Move it in `cuts=`."
            )


def _share(sample: Sample, piece: Sample) -> float:
    if sample.weights is None or sample.frequency is None:
        return piece.n / sample.n
    return float(sample.frequency[sample.rows.searchsorted(piece.rows)].sum() / sample.n)


def _single_family(result: Splice, sample: Sample, candidates: list[Candidate]) -> str | None:
    """A surviving family that makes the splice needless."""
    unit = sample.n_effective / sample.n
    # Searching for a cut gains more by chance than estimating a parameter does.
    searched = 2 * len(result.cuts) * (result.n_choosing > 0)
    spliced = unit * result.best.loglik - result.best.n_params - searched
    fits = fit_each(sample, candidates, result.alpha)[0]
    scores = {name: unit * fit.loglik - fit.n_params for name, fit in fits.items()}
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best is not None and scores[best] >= spliced else None


def _cautions(result: Splice) -> list[str]:
    cautions = []
    for piece, overlaps, weight in zip(
        result.pieces, result.overlaps, result.best.weights, strict=True
    ):
        where, share = piece_name(*piece.region), overlaps[piece.best].share
        if not 0.8 < weight / share < 1.25:
            cautions.append(
                f"The piece {where} holds {share:.3g} of the data but gets a weight of "
                f'{weight:.3g}, which distorts its quantiles. `criterion="kl"` avoids that.'
            )
        local = (*misfit_cautions(piece, _REMEDY), *piece.cautions)
        cautions += [f"On the piece {where}: {caution}" for caution in local]
    return cautions
