"""The result of a splice: a set of families on each piece, and every way of combining them."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar, overload

import numpy as np

from bestwhere.distributions.distribution import Distribution
from bestwhere.distributions.result import USUAL_LEVELS, read_levels
from bestwhere.distributions.sample import Sample
from bestwhere.distributions.selection.result import (
    DistributionSet,
    Range,
    quantile_records,
)
from bestwhere.distributions.splice.distribution import Spliced
from bestwhere.distributions.splice.weights import (
    Overlap,
    extreme_choices,
    hellinger_distance,
    l2_distance,
    piece_weights,
)
from bestwhere.errors import InputError
from bestwhere.limits import check_limit
from bestwhere.results import SavedResult
from bestwhere.storage import State, json_ready

_MEMBERS_IN_A_DICT = 200


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Member(SavedResult):
    """One spliced model: a family and a weight for each piece.

    Attributes
    ----------
    families, weights : tuple
        One for each piece, lowest first.
    cuts : tuple of float
        Where the pieces meet.
    loglik : float
        On all the rows.
    n_params : int
        The families' parameters, the weights, and the cuts if the data chose them.
    hellinger, l2 : float
        Distances from a window-count estimate of the data's density.
    distribution : Distribution
        With `pdf`, `cdf`, `sf`, `ppf`, `isf`, `rvs`, `mean`, `limited_expected_value` and
        `expected_shortfall`.
    """

    kind: ClassVar[str] = "splice_member"

    families: tuple[str, ...]
    weights: tuple[float, ...]
    cuts: tuple[float, ...]
    loglik: float
    n_params: int
    hellinger: float
    l2: float
    distribution: Spliced
    cautions: tuple[str, ...] = ()

    @property
    def aic(self) -> float:
        return 2 * self.n_params - 2 * self.loglik

    def to_dict(self) -> dict[str, Any]:
        """The member as JSON-ready data. A number that is not finite becomes None."""
        names = ("families", "weights", "cuts", "loglik", "aic", "n_params", "hellinger", "l2")
        return {name: json_ready(getattr(self, name)) for name in names}

    def to_state(self) -> State:
        """JSON-ready data for `from_state`."""
        return self.to_dict() | {"distribution": self.distribution.to_state()}

    @classmethod
    def from_state(cls, state: State) -> "Member":
        return cls(
            families=tuple(map(str, state["families"])),
            weights=tuple(map(float, state["weights"])),
            cuts=tuple(map(float, state["cuts"])),
            loglik=-math.inf if state["loglik"] is None else float(state["loglik"]),
            n_params=int(state["n_params"]),
            hellinger=float(state["hellinger"]),
            l2=float(state["l2"]),
            distribution=Spliced.from_state(state["distribution"]),
        )


class Members(Sequence[Member]):
    """Every combination of one surviving family per piece, built when asked for.

    The best comes first, and the last piece's family changes fastest.
    """

    def __init__(self, splice: "Splice") -> None:
        self._splice = splice
        self._survivors = [piece.included for piece in splice.pieces]

    def __len__(self) -> int:
        return self._splice.n_members

    @overload
    def __getitem__(self, index: int) -> Member: ...
    @overload
    def __getitem__(self, index: slice) -> list[Member]: ...
    def __getitem__(self, index: int | slice) -> Member | list[Member]:
        places = range(self._splice.n_members)[index]
        if isinstance(places, range):
            _check_count(-((places.start - places.stop) // places.step))
            return [self[place] for place in places]
        families = []
        for names in reversed(self._survivors):
            places, position = divmod(places, len(names))
            families.append(names[position])
        return self._splice.member(*reversed(families))

    def __iter__(self) -> Iterator[Member]:
        _check_count(self._splice.n_members)
        return (self[place] for place in range(self._splice.n_members))

    def __repr__(self) -> str:
        pieces = " × ".join(f"[{', '.join(names)}]" for names in self._survivors)
        return f"<{self._splice.n_members:,} spliced models: {pieces}>"


def _check_count(count: int) -> None:
    remedy = "Take a slice of `members`, or use fewer families. `quantile` has no such limit."
    check_limit("mixture members", count, remedy)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Splice(SavedResult):
    """The spliced models that the data cannot rule out.

    Attributes
    ----------
    cuts : tuple of float
        Where the pieces meet. A value on a cut belongs to the piece below.
    pieces : tuple of DistributionSet
        The families on each piece, at a level such that all the sets hold together.
    region : (low, high)
        The range of the whole, ends included.
    criterion : {"kl", "hellinger", "l2"}
        How the weights were chosen.
    alpha : float
        The chance that some piece leaves out its best family.
    n, n_choosing : int
        The rows fitted, and how many of them chose the cuts and so did not judge the families.
    single : str or None
        A family that, on the whole range, has an AIC at least as good as the best splice's.
    sample : Sample or None
        The rows fitted. A saved result does not keep them.
    cautions : tuple of str
        What to know before acting on the result.
    """

    kind: ClassVar[str] = "splice"

    cuts: tuple[float, ...]
    pieces: tuple[DistributionSet, ...]
    overlaps: tuple[Mapping[str, Overlap], ...]
    criterion: str
    alpha: float
    n_choosing: int = 0
    single: str | None = None
    sample: Sample | None = None
    cautions: tuple[str, ...] = ()

    @property
    def n(self) -> int:
        return sum(piece.n for piece in self.pieces)

    @property
    def region(self) -> tuple[float, float]:
        return self.pieces[0].region[0], self.pieces[-1].region[1]

    @property
    def n_members(self) -> int:
        return math.prod(len(piece.included) for piece in self.pieces)

    @property
    def members(self) -> Members:
        """Every spliced model in the set, the best first. Each is built when asked for."""
        return Members(self)

    @cached_property
    def best(self) -> Member:
        """The splice of each piece's best family."""
        return self.member(*(piece.best for piece in self.pieces))

    def member(self, *families: str) -> Member:
        """The splice of these families, one for each piece, whether or not they survived."""
        if len(families) != len(self.pieces):
            raise InputError(f"There are {len(self.pieces)} pieces. Name one family for each.")
        families = tuple(p.fits.key(name) for p, name in zip(self.pieces, families, strict=True))
        fits = [piece.fits[name] for piece, name in zip(self.pieces, families, strict=True)]
        chosen = [each[name] for each, name in zip(self.overlaps, families, strict=True)]
        weights = piece_weights(chosen, self.criterion)
        with np.errstate(divide="ignore"):
            per_row = np.log(weights) + [fit.loglik / fit.n for fit in fits]
        used = np.flatnonzero(weights).tolist()
        return Member(
            families=families,
            weights=tuple(weights.tolist()),
            cuts=self.cuts,
            loglik=float(self.n * (per_row @ [overlap.share for overlap in chosen])),
            n_params=sum(fit.n_params for fit in fits)
            + len(self.cuts) * (1 + (self.n_choosing > 0)),
            hellinger=hellinger_distance(chosen, weights),
            l2=l2_distance(chosen, weights),
            distribution=Spliced(
                tuple(fits[k].distribution for k in used), tuple(weights[used].tolist())
            ),
        )

    def quantile(self, q: Any) -> Range:
        """The best splice's quantile, and its exact range over all the members.

        The cost grows with the number of families, not with the number of members.

        Parameters
        ----------
        q : float or array
            Probabilities strictly between 0 and 1.

        Returns
        -------
        Range
            With `estimate`, `low` and `high`.
        """
        levels = read_levels(q)
        return Range.of(distribution.ppf(levels) for distribution in self._extremes)

    def across(self, measure: Callable[[Distribution], Any]) -> Range:
        """`quantile` for any other figure, such as `lambda d: d.mean()`. It visits every member."""
        return Range.of(measure(member.distribution) for member in self.members)

    @cached_property
    def _extremes(self) -> list[Spliced]:
        survivors = [piece.included for piece in self.pieces]
        offers = [
            [overlaps[name] for name in names]
            for overlaps, names in zip(self.overlaps, survivors, strict=True)
        ]
        choices = [(0,) * len(offers), *extreme_choices(offers, self.criterion)]
        return [
            self.member(
                *(names[at] for names, at in zip(survivors, each, strict=True))
            ).distribution
            for each in dict.fromkeys(choices)
        ]

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON-ready data, with the first 200 members."""
        return {
            "best": self.best.to_dict(),
            "n_members": self.n_members,
            "members": [member.to_dict() for member in self.members[:_MEMBERS_IN_A_DICT]],
            "quantiles": quantile_records(self.quantile(USUAL_LEVELS)),
            "pieces": [piece.to_dict() for piece in self.pieces],
            **{name: json_ready(getattr(self, name)) for name in ("n", "region", *_SAVED)},
        }

    def to_state(self) -> State:
        """Everything but the rows, as JSON-ready data for `from_state`."""
        return {
            "pieces": [piece.to_state() for piece in self.pieces],
            "overlaps": [{k: asdict(v) for k, v in each.items()} for each in self.overlaps],
            **{name: json_ready(getattr(self, name)) for name in _SAVED},
        }

    @classmethod
    def from_state(cls, state: State) -> "Splice":
        pieces = tuple(map(DistributionSet.from_state, state["pieces"]))
        return cls(
            pieces=pieces,
            overlaps=tuple(
                {name: Overlap(**each[name]) for name in piece.fits}
                for piece, each in zip(pieces, state["overlaps"], strict=True)
            ),
            **{name: read(state[name]) for name, read in _SAVED.items()},
        )


_SAVED: dict[str, Callable[[Any], Any]] = {
    "cuts": lambda cuts: tuple(map(float, cuts)),
    "criterion": str,
    "alpha": float,
    "n_choosing": int,
    "single": lambda name: name and str(name),
    "cautions": lambda cautions: tuple(map(str, cautions)),
}
