import json
import shlex
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from bestwhere.cli import main


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def error(self):
        """The message of a refusal, which must be one line and the only output."""
        lines = [line for line in self.err.splitlines() if not line.startswith("Compiling")]
        assert self.status != 0
        assert not self.out
        assert len(lines) == 1
        return lines[0]


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs a command line in this process, in a scratch folder."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        status = main(shlex.split(line))
        return Run(status, *capfd.readouterr())

    return run


@pytest.fixture
def table(run):
    """Saved as rows.csv. pred_a is best in store "NA" and "007", and pred_b elsewhere."""
    rng = np.random.default_rng(0)
    n = 600
    store = rng.choice(["NA", "007", "7", "=1+1"], n)
    y = rng.normal(0, 10, n)
    a_is_best = np.isin(store, ["NA", "007"])
    table = pl.DataFrame(
        {
            "store": store,
            "x": rng.uniform(size=n),
            "y": y,
            "pred_a": y + rng.normal(0, np.where(a_is_best, 0.5, 3)),
            "pred_b": y + rng.normal(0, np.where(a_is_best, 3, 0.5)),
        }
    )
    table.write_csv(Path("rows.csv"))
    return table
