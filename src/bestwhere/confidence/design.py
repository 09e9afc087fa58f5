"""How the rows were collected: what each weighs, and which ones depend on each other."""

from dataclasses import dataclass

from bestwhere.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Design:
    """One entry per row. With neither `period` nor `cluster`, row order may be time."""

    # Sampling weights: finite, not negative, in any unit.
    weights: Floats | None = None
    # Codes from 0 that rise with time; rows may share one, and after `take` some go unused.
    period: Ints | None = None
    # Codes from 0, in order of the sorted labels.
    cluster: Ints | None = None
    # False if neighbouring rows or periods are known to be independent.
    serial: bool = True

    def take(self, rows: Ints | Bools | slice) -> "Design":
        return Design(
            None if self.weights is None else self.weights[rows],
            None if self.period is None else self.period[rows],
            None if self.cluster is None else self.cluster[rows],
            self.serial,
        )
