"""The data of a fit, checked once and shared by every family."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from bestwhere.arrays import Bools, Floats, Ints, effective_size
from bestwhere.checks import check_counts, check_length, check_weights
from bestwhere.distributions.values import FEW, Values
from bestwhere.errors import InputError, check_choice

Weighting = Callable[[Floats], Any]
EVERYWHERE = (-np.inf, np.inf)
_POWERS = {"length": 1.0, "area": 2.0, "volume": 3.0}
_PER_ROW = ("x", "rows", "lower", "upper", "counts", "weights", "row_focus")


@dataclass(frozen=True)
class Power:
    """δ(x) = x^k for positive x, and 0 elsewhere."""

    k: float

    def __call__(self, x: Floats) -> Floats:
        return np.where(x > 0, np.abs(x) ** self.k, 0.0)


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that are scored, in their original order. Build one with `read_sample`."""

    # For a censored row, a value that stands in for it where only a rough place is needed.
    x: Floats
    # Each row's position in the input.
    rows: Ints
    # The value lies in (lower, upper], or is exact where they are equal. None if all are exact.
    lower: Floats | None = None
    upper: Floats | None = None
    counts: Floats | None = None
    weights: Floats | None = None
    # The focus on each row; 0 outside the region under the censored score.
    row_focus: Floats | None = None
    region: tuple[float, float] = EVERYWHERE
    open_low: bool = False
    score: str = "conditional"
    bias: Weighting | None = None
    focus: Weighting | None = None
    n_outside: int = 0
    cautions: tuple[str, ...] = ()
    # Work that families share: the terms of the likelihood, and fits that are limits of others.
    shared: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__} | {"shared": {}}

    @cached_property
    def n(self) -> int:
        return self.x.size if self.counts is None else round(self.counts.sum())

    @cached_property
    def frequency(self) -> Floats | None:
        return _product(self.counts, self.weights)

    @cached_property
    def mass(self) -> Floats | None:
        """What multiplies each row's log density in the total."""
        return _product(self.frequency, self.row_focus)

    @cached_property
    def n_effective(self) -> float:
        """Kish's sample size under the sampling weights."""
        return self.n if self.weights is None else effective_size(self.weights, self.counts)

    @cached_property
    def truncation(self) -> tuple[float, float]:
        """The range that the likelihood is conditioned on."""
        return self.region if self.score == "conditional" else EVERYWHERE

    @cached_property
    def is_plain(self) -> bool:
        """Whether the likelihood is a weighted sum of log densities, truncation aside."""
        return self.lower is None and self.bias is None and self.row_focus is None

    @cached_property
    def scored(self) -> Bools:
        return np.ones(self.x.size, bool) if self.row_focus is None else self.row_focus > 0

    @cached_property
    def values(self) -> Values:
        if self.row_focus is None or self.mass is None:
            return Values.of(self.x, self.mass)
        return Values.of(self.x[self.scored], self.mass[self.scored])

    @cached_property
    def whole_numbers(self) -> bool:
        ends = [self.x] if self.lower is None else [self.lower, self.upper]
        return all(np.array_equal(end, np.floor(end)) for end in ends if end is not None)

    @cached_property
    def merged(self) -> tuple["Sample", Ints] | None:
        """Equal rows as one row with a count, and each row's place there, if that saves much."""
        distinct = self.values.x
        if self.x.size < max(FEW, 4 * distinct.size) or self.mass is not None:
            return None
        place, ones = distinct.searchsorted(self.x), np.empty(distinct.size, int)
        ones[place] = np.arange(place.size)
        for end in (self.lower, self.upper):
            if end is not None and not np.array_equal(end[ones].take(place), end):
                return None
        return replace(self.take(ones), counts=self.values.w), place

    def take(self, index: Any) -> "Sample":
        """The same analysis of some of the rows."""
        columns = {name: getattr(self, name) for name in _PER_ROW}
        kept = {name: column[index] for name, column in columns.items() if column is not None}
        if "weights" in kept and kept["x"].size:
            weights = kept["weights"] / kept["weights"].max()
            kept["weights"] = weights / np.average(weights, weights=kept.get("counts"))
        if "lower" in kept and np.array_equal(kept["lower"], kept["upper"]):
            kept["lower"] = kept["upper"] = None
        return replace(self, **kept)

    def within(self, low: float, high: float, open_low: bool = False) -> "Sample":
        """The rows of one piece, scored conditionally on lying in it."""
        if low <= self.region[0]:
            open_low = self.open_low or (open_low and low == self.region[0])
        region = (max(low, self.region[0]), min(high, self.region[1]))
        piece = replace(self, region=region, open_low=open_low, score="conditional", cautions=())
        return restrict(piece)

    def with_values(self, x: Floats) -> "Sample":
        """New exact rows, with this sample's region, bias and focus."""
        blank: dict[str, Any] = dict.fromkeys(_PER_ROW) | {"x": x, "rows": np.arange(x.size)}
        return restrict(replace(self, cautions=(), **blank))


def read_sample(
    x: Any,
    *,
    region: Any = None,
    bias: Any = None,
    focus: Any = None,
    censored: Any = None,
    counts: Any = None,
    weights: Any = None,
    score: str = "conditional",
) -> Sample:
    """Check the data and options of `fit`, which documents them."""
    check_choice("score", score, ("conditional", "censored"))
    x, lower, upper = _read_values(x, censored)
    if (counts := _read_column("count", counts, x.size)) is not None:
        check_counts(counts)
    if (weights := _read_column("weight", weights, x.size)) is not None:
        check_weights(weights)
    if focus is not None and not callable(focus):
        raise InputError("`focus=` must be a function of x. For a range of values use `region=`.")
    sample = Sample(
        x,
        np.arange(x.size),
        lower,
        upper,
        counts,
        weights,
        region=read_region(region),
        score=score,
        bias=_read_bias(bias),
        focus=focus,
    )
    if sample.frequency is not None:
        sample = sample.take(sample.frequency > 0)
        if not sample.x.size:
            raise InputError("Every row has a count or weight of 0. Check those columns.")
        if weights is not None and not weights.all():
            caution = f"Rows with a weight of 0 were left out: {np.sum(weights == 0):,}."
            sample = replace(sample, cautions=(caution,))
    sample = restrict(sample)
    if sample.bias is not None:
        exact = sample.scored if sample.lower is None else sample.lower == sample.upper
        _check_weighting("bias", sample.bias, sample.x[exact], sample.rows[exact])
    return sample


def evaluate(weighting: Weighting, x: Floats) -> Floats:
    """A user's function on an array, whether it was written for arrays or for one number."""
    with np.errstate(all="ignore"):
        try:
            flat = np.asarray(weighting(x.ravel()), dtype=float)
        except (TypeError, ValueError):
            flat = np.array([_one_value(weighting, value) for value in x.ravel()], dtype=float)
    return np.broadcast_to(flat, x.size).reshape(x.shape)


def _one_value(weighting: Weighting, value: Any) -> float:
    # `math` raises where NumPy gives NaN, and integrals reach far beyond the data.
    try:
        return weighting(value)
    except (ArithmeticError, ValueError):
        return np.nan


def _product(first: Floats | None, second: Floats | None) -> Any:
    if first is None or second is None:
        return second if first is None else first
    return first * second


def _numbers(what: str, column: Any) -> Floats:
    """A private copy as floats, with NaN for whatever is missing."""
    array = np.asarray(column)
    if array.dtype.kind in "mMc":
        raise InputError(f"{what} holds {array.dtype} values. Convert them to plain numbers.")
    try:
        numbers = array.astype(float)
    except (TypeError, ValueError):
        numbers = np.full(array.shape, np.nan)
        for place, cell in np.ndenumerate(array):
            try:
                numbers[place] = np.nan if str(cell) in ("None", "<NA>") else float(cell)
            except (TypeError, ValueError):
                where = f" in row {place[0]}" if place else ""
                raise InputError(
                    f"{what} holds {str(cell)[:40]!r}{where}, which is not a number. Correct it."
                ) from None
    if isinstance(column, np.ma.MaskedArray):
        numbers[np.ma.getmaskarray(column)] = np.nan
    return numbers


def _read_values(data: Any, censored: Any) -> tuple[Floats, Floats | None, Floats | None]:
    x = _numbers("The data", data)
    if x.ndim == 2 and x.shape[1] == 1:
        x = x[:, 0]
    if x.ndim == 0 or x.shape[1:] not in ((), (2,)):
        raise InputError(
            f"The data have shape {x.shape}. Pass one column of values, or two of interval ends."
        )
    if not x.size:
        raise InputError("The data have no rows. Pass at least two values.")
    if x.ndim == 2:
        if censored is not None:
            raise InputError("Two columns already give intervals. Leave out `censored=`.")
        return _read_intervals(x)
    if not (finite := np.isfinite(x)).all():
        raise InputError(
            f"The value in row {finite.argmin()} is missing or infinite ({(~finite).sum():,} in "
            "all). Correct or remove such rows, or give them as intervals in two columns."
        )
    flags = _read_column("censoring flag", censored, x.size)
    if flags is None or not flags.any():
        return x, None, None
    if (odd := (flags != 0) & (flags != 1)).any():
        raise InputError(
            f"`censored=` holds {flags[odd.argmax()]:g} in row {odd.argmax()}. Use true or 1 "
            "where the real value is larger than the one given, and false or 0 elsewhere."
        )
    return x, x, np.where(flags == 1, np.inf, x)


def _read_intervals(ends: Floats) -> tuple[Floats, Floats | None, Floats | None]:
    # `fmax` and `fmin` open a missing end.
    lower, upper = np.fmax(ends[:, 0], -np.inf), np.fmin(ends[:, 1], np.inf)
    if (backwards := lower > upper).any():
        row = backwards.argmax()
        raise InputError(
            f"Row {row} runs from {lower[row]:g} down to {upper[row]:g}. Two columns are read as "
            "the lower and upper ends of intervals: put the lower end first."
        )
    if (blank := np.isinf(lower) & np.isinf(upper)).any():
        raise InputError(f"Row {blank.argmax()} has no finite end. Correct or remove it.")
    if np.array_equal(lower, upper):
        return lower, None, None
    return _stand_in(lower, upper), lower, upper


def _stand_in(lower: Floats, upper: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        middle = lower + (upper - lower) / 2
    if (open_ended := ~np.isfinite(middle)).any():
        middle[open_ended] = np.where(np.isinf(lower), upper, lower)[open_ended]
    return middle


def _read_column(noun: str, column: Any, n_rows: int) -> Floats | None:
    if column is None:
        return None
    numbers = _numbers(f"The column of {noun}s", column)
    check_length(numbers, noun, n_rows)
    return numbers


def read_region(region: Any) -> tuple[float, float]:
    """From a caller or a saved file, where None is an open end."""
    if region is None:
        return EVERYWHERE
    try:
        low, high = region
        low, high = float(-np.inf if low is None else low), float(np.inf if high is None else high)
    except (TypeError, ValueError):
        low = high = np.nan
    if isinstance(region, str) or not low < high:
        raise InputError(
            f"`region=` must be (low, high) with low below high, not {region!r}. "
            "Use None for an open end."
        )
    return low, high


def _read_bias(bias: Any) -> Weighting | None:
    if bias is None or callable(bias):
        return bias
    if isinstance(bias, Real) and np.isfinite(float(bias)):
        return Power(float(bias)) if bias else None
    if not isinstance(bias, str):
        raise InputError('`bias=` must be "length", a power of x or a function of x. Pass one.')
    check_choice("bias", bias, _POWERS)
    return Power(_POWERS[bias])


def _check_weighting(option: str, weighting: Weighting, x: Floats, rows: Ints) -> Floats:
    weights = evaluate(weighting, x)
    # A value that could not have been sampled contradicts the bias; a focus may ignore one.
    usable = np.isfinite(weights) & (weights > 0 if option == "bias" else weights >= 0)
    if not usable.all():
        at = usable.argmin()
        raise InputError(
            f"`{option}=` gives {weights[at]:g} for the value {x[at]:g} in row {rows[at]}. It must "
            f"be finite and {'positive' if option == 'bias' else 'not negative'} on every row."
        )
    return weights


def restrict(sample: Sample) -> Sample:
    """Apply the region and the focus to the rows."""
    sample = replace(sample, row_focus=None, n_outside=0)
    if sample.region != EVERYWHERE:
        sample = _apply_region(sample)
    return sample if sample.focus is None else _apply_focus(sample, sample.focus)


def _apply_region(sample: Sample) -> Sample:
    (low, high), x, lower, upper = sample.region, sample.x, sample.lower, sample.upper
    inside = (x > low if sample.open_low else x >= low) & (x <= high)
    cautions = sample.cautions
    if lower is not None and upper is not None:
        overlaps = (upper > low) & (lower < high)
        if sample.score == "conditional":
            # An interval that holds the whole region says nothing about where in it the row is.
            overlaps &= (lower >= low) & np.isfinite(lower) | (upper <= high) & np.isfinite(upper)
            across = overlaps & ((lower < low) | (upper > high))
            x = np.where(across, _stand_in(lower.clip(low), upper.clip(None, high)), x)
            if across.any():
                cautions += (
                    f"Censored rows that reach past an end of the region ({across.sum():,}) were "
                    "taken to lie inside it. That holds if values outside could not be recorded; "
                    'otherwise use `score="censored"`.',
                )
        inside = np.where(lower == upper, inside, overlaps)
    if not inside.any():
        raise InputError(
            f"No value lies between {low:g} and {high:g}: the data run from {sample.x.min():g} "
            f"to {sample.x.max():g}. Change `region=`."
        )
    outside = (~inside).sum() if sample.counts is None else sample.counts[~inside].sum()
    sample = replace(sample, x=x, n_outside=int(outside), cautions=cautions)
    if sample.score == "censored":
        return replace(sample, row_focus=inside.astype(float))
    return sample.take(inside) if outside else sample


def _apply_focus(sample: Sample, focus: Weighting) -> Sample:
    inside = sample.scored
    row_focus = np.zeros(inside.size)
    row_focus[inside] = _check_weighting("focus", focus, sample.x[inside], sample.rows[inside])
    cautions = sample.cautions
    if sample.lower is not None:
        # Until `with_expected_focus` replaces it, a censored row has its stand-in's focus.
        cautions += (
            "A censored row's focus is an expectation under a first fit. Standard errors treat it "
            "as known.",
        )
    if not row_focus.any():
        raise InputError("`focus=` is 0 on every row. Give a function that covers the data.")
    if sample.score == "censored" and row_focus.max() > 1 + 1e-9:
        raise InputError('With `score="censored"`, `focus=` must lie between 0 and 1. Rescale it.')
    return replace(sample, row_focus=row_focus, cautions=cautions)
