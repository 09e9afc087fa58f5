"""The README's command with nothing compiled yet."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.speed.case import Case

EXAMPLE = Path(__file__).parents[2] / "examples" / "temperatures.csv"
OPTIONS = (
    "--actual actual --models persistence,yesterday,same_change,week_mean "
    "--features horizon,hour,origin --time issued --loss absolute"
)


def first_run(folder):
    command = [sys.executable, "-m", "bestwhere", "compare", str(EXAMPLE), *OPTIONS.split()]

    def job():
        environment = os.environ | {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder)}
        done = subprocess.run(command, env=environment, capture_output=True, check=True)
        assert b"Compiling" in done.stderr

    return job


CASES = [Case("`make demo`'s command, compiling for the first time", first_run, {})]
