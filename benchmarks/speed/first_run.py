"""The README's command with nothing compiled yet."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.speed.case import Case

EXAMPLE = Path(__file__).parents[2] / "examples" / "temperatures.csv"
OPTIONS = (
    "--actual actual --models persistence,yesterday,same_change,week_mean "
    "--features horizon,origin --time issued --loss absolute"
)


def first_run(folder, more=""):
    command = [sys.executable, "-m", "bestwhere", "compare", str(EXAMPLE)]
    command += f"{OPTIONS} {more}".split()

    def job():
        environment = os.environ | {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder)}
        done = subprocess.run(command, env=environment, capture_output=True, check=True)
        assert b"Compiling" in done.stderr

    return job


CASES = [
    Case("`make demo`'s command, compiling for the first time", first_run, {}),
    *(
        Case(f"the same with {more}", partial(first_run, more=more), {})
        for more in ("--strategy blend", "--partition moma")
    ),
]
