"""Time every feature beside its fastest peer: python -m benchmarks.speed [TEXT] [--publish]."""

import argparse
import json
import os
import pkgutil
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.speed import table

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "POLARS_MAX_THREADS",
)


def topics():
    found = pkgutil.iter_modules([str(Path(__file__).parent)])
    names = sorted(module.name for module in found if module.name != "__main__")
    modules = {name: import_module(f"benchmarks.speed.{name}") for name in names}
    return {name: module.CASES for name, module in modules.items() if hasattr(module, "CASES")}


def run_side(topic, index, side, folder, threads):
    command = [sys.executable, "-m", "benchmarks.speed.side", topic, str(index), side, folder]
    limits = dict.fromkeys(THREAD_VARIABLES, str(threads))
    subprocess.run(command, env=os.environ | limits, stdout=subprocess.DEVNULL, check=True)
    return json.loads(Path(folder, "measured.json").read_text())


def run_case(topic, index, case, earlier):
    """The case's row. Our time is added to `earlier`."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            ours, *others = (
                run_side(topic, index, side, folder, case.threads) for side in ("", *case.peers)
            )
    except subprocess.CalledProcessError:
        return table.failed_row(case)
    earlier[case.name] = ours["seconds"]
    peers = dict(zip(case.peers, others, strict=True))
    return table.row(case, ours, peers, table.growth(case.name, ours["seconds"], earlier))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="?", default="", help='run cases whose "topic: name" has it')
    parser.add_argument("--publish", action="store_true", help="write docs/benchmarks.md")
    arguments = parser.parse_args()
    print(table.HEADER)
    every, earlier, missed = topics(), {}, False
    for topic, cases in every.items():
        for index, case in enumerate(cases):
            if arguments.text in f"{topic}: {case.name}":
                line = run_case(topic, index, case, earlier)
                missed |= table.MISSED in line
                print(line, flush=True)
                if arguments.publish:
                    table.publish({case.name: line}, every)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
