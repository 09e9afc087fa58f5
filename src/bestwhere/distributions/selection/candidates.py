"""The families to compare: the user's list, or one that suits the data's range."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bestwhere.distributions.catalogue import BUILT_IN, find_family
from bestwhere.distributions.family import Family
from bestwhere.distributions.sample import Sample
from bestwhere.distributions.search import Fixed
from bestwhere.errors import InputError, listing, suggestion

# Each list opens with four families of unlike shape, which are enough to place a cut.
COUNTS = ("nbinom", "zipf", "poisson", "geom")
REAL = ("norm", "t", "gumbel_r", "laplace", "logistic", "cauchy", "genextreme")
_POSITIVE = ("lognorm", "weibull_min", "genpareto", "norm", "gamma", "expon", "fisk", "burr12")
_INVERSE = ("invgamma", "invweibull", "invgauss")
WHOLE_POSITIVE = (*_POSITIVE, *_INVERSE, "logistic", "t", "gumbel_r", "genextreme")
TAIL = (*_POSITIVE, *_INVERSE, "pareto")
# Whole numbers with a larger median are taken for rounded measurements.
_LARGEST_TYPICAL_COUNT = 50
# Past this median a family of counts and a density would say the same, so the choice is not stated.
_FINELY_ROUNDED = 1000


@dataclass(frozen=True)
class Candidate:
    # As the user spelt it.
    name: str
    family: Family
    fixed: Fixed | None = None


def looks_like_counts(sample: Sample) -> bool:
    values = sample.values
    small = values.x[0] >= 0 and values.median <= _LARGEST_TYPICAL_COUNT
    return bool(small and sample.lower is None and sample.whole_numbers)


def default_candidates(sample: Sample, discrete: bool) -> list[Candidate]:
    least, most = sample.values.x[[0, -1]]
    names: Sequence[str]
    if discrete:
        names = [name for name in COUNTS if BUILT_IN[name].support[0] <= least]
    elif least < 0:
        names = REAL
    elif sample.truncation[0] > 0:
        names = TAIL
    elif sample.bias is not None:
        # The bias may hide the negative values, where a family on the whole line could put
        # any share of the population at no cost.
        names = [name for name in WHOLE_POSITIVE if BUILT_IN[name].support[0] == 0]
    else:
        names = WHOLE_POSITIVE
        # Values that are merely in a large unit lie far below 1, and are no proportions.
        if least > 0 and 0.25 < most < 1:
            names = (*names, "beta")
    return [Candidate(name, BUILT_IN[name]) for name in names]


def default_caution(sample: Sample, discrete: bool) -> tuple[str, ...]:
    """Whole numbers may be counts or measurements, so the choice made is stated."""
    small = sample.values.x[0] >= 0 and sample.values.median <= _FINELY_ROUNDED
    if sample.lower is not None or not (small and sample.whole_numbers):
        return ()
    taken, other = ("counts", "measurements") if discrete else ("measurements", "counts")
    example = "lognorm and gamma" if discrete else "poisson and nbinom"
    return (
        f"The values are whole numbers, and were taken for {taken}. If they are {other}, name "
        f"families such as {example} in `families=`.",
    )


def read_candidates(families: Any) -> list[Candidate]:
    """From one family, a list of them, or a mapping from a label to a family."""
    if isinstance(families, Mapping):
        found = [Candidate(str(label), find_family(each)) for label, each in families.items()]
    else:
        single = isinstance(families, str) or not isinstance(families, Iterable)
        found = []
        for each in [families] if single else families:
            family = find_family(each)
            found.append(Candidate(str(each) if isinstance(each, str) else family.name, family))
    if not found:
        raise InputError("`families=` is empty. Name a family, or leave it out for the usual list.")
    by_name: dict[str, Candidate] = {}
    for candidate in found:
        if by_name.setdefault(candidate.name, candidate).family is not candidate.family:
            raise InputError(
                f"`families=` holds {candidate.name!r} twice. Remove one, or pass a dictionary "
                "that gives each its own label."
            )
    return list(by_name.values())


def with_fixed(candidates: list[Candidate], fixed: Any) -> list[Candidate]:
    """Hand out `{parameter: value}` to each family that has it, `{family: {...}}` to that one."""
    if fixed is None:
        return candidates
    if not isinstance(fixed, Mapping):
        raise InputError('`fixed=` must be like {"loc": 0} or {"gamma": {"a": 2}}. Pass one.')
    names = [candidate.name for candidate in candidates]
    parameters = list(dict.fromkeys(p for each in candidates for p in each.family.parameters))
    for key, value in fixed.items():
        what, known = ("family", names) if isinstance(value, Mapping) else ("parameter", parameters)
        if key not in known:
            raise InputError(
                f"No {what} here is called {key!r} in `fixed=`. {suggestion(key, known)}"
            )
    shared = {key: value for key, value in fixed.items() if not isinstance(value, Mapping)}
    own = {key: dict(value) for key, value in fixed.items() if isinstance(value, Mapping)}
    return [
        Candidate(
            each.name,
            each.family,
            {key: value for key, value in shared.items() if key in each.family.parameters}
            | own.get(each.name, {}),
        )
        for each in candidates
    ]


def check_one_kind(candidates: Sequence[Candidate]) -> None:
    """A density has a unit and a probability has none, so their ratio means nothing."""
    masses = list(dict.fromkeys(each.name for each in candidates if each.family.discrete))
    densities = list(dict.fromkeys(each.name for each in candidates if not each.family.discrete))
    if masses and densities:
        raise InputError(
            f"Discrete families ({listing(masses, 4)}) give probabilities and continuous ones "
            f"({listing(densities, 4)}) give densities, which cannot be ranked against each "
            "other. Keep one kind in `families=`."
        )
