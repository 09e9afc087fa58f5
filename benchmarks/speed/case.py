"""What a speed benchmark declares. Each module beside this one lists its own in `CASES`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Job = Callable[[], object]
# Builds the input, untimed, in a scratch folder that both sides share, and returns the job.
Setup = Callable[[Path], Job]


class Baseline(str):
    """The name of a yardstick that does less than the job, so that no user could swap it in."""


@dataclass(frozen=True)
class Case:
    # Cases whose names differ only in a count of rows, items or groups are checked for growth.
    name: str
    ours: Setup
    # The fastest of these is reported. A `Baseline` stands in where there is no peer.
    peers: dict[str, Setup]
    # The least acceptable ratio of the peer's time to ours. Against a true peer it is at least 1.
    target: float | None = None
    threads: int = 1
    # For a peer too slow to run whole: its time on a part is multiplied by this, and marked.
    peer_scale: float = 1.0
