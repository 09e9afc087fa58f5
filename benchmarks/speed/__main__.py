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

PAGE = Path(__file__).parents[2] / "docs" / "benchmarks.md"
MARKER = "<!-- The tables below are written by: python -m benchmarks.speed --publish -->"
HEADER = (
    "| Case | Time | Peak MB | Fastest peer or baseline | Its time | Its MB | Ratio | Target |\n"
    "|---|--:|--:|---|--:|--:|--:|--:|"
)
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


def run_case(topic, index, case):
    with tempfile.TemporaryDirectory() as folder:
        ours = run_side(topic, index, "", folder, case.threads)
        peers = {name: run_side(topic, index, name, folder, case.threads) for name in case.peers}
    cells = [case.name, duration(ours["seconds"]), f"{ours['megabytes']:,.0f}"]
    if not peers:
        return row([*cells, "", "", "", "", ""])
    name, peer = min(peers.items(), key=lambda item: item[1]["seconds"])
    seconds = peer["seconds"] * case.peer_scale
    ratio = seconds / ours["seconds"]
    verdict = "" if case.target is None else f"{case.target:.3g}×"
    if case.target is not None and ratio < case.target:
        verdict += " **missed**"
    mark = "†" if case.peer_scale != 1 else ""
    ratio_text = f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.2g}×"
    peer_cells = [name, duration(seconds) + mark, f"{peer['megabytes']:,.0f}"]
    return row([*cells, *peer_cells, ratio_text, verdict])


def duration(seconds):
    if seconds >= 100:
        return f"{seconds:,.0f} s"
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def row(cells):
    return f"| {' | '.join(cells)} |"


def publish(measured):
    """Put the new rows in the page, keeping those of the cases that were not run."""
    prose, _, tables = PAGE.read_text(encoding="utf-8").partition(MARKER)
    lines = [line for line in tables.splitlines() if line.startswith("| ")]
    rows = {line.split(" | ")[0][2:]: line for line in lines} | measured
    sections = [
        f"## {topic.replace('_', ' ').capitalize()}\n\n{HEADER}\n"
        + "".join(f"{rows[case.name]}\n" for case in cases if case.name in rows)
        for topic, cases in topics().items()
    ]
    PAGE.write_text(f"{prose}{MARKER}\n\n" + "\n".join(sections), encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="?", default="", help='run cases whose "topic: name" has it')
    parser.add_argument("--publish", action="store_true", help="write docs/benchmarks.md")
    arguments = parser.parse_args()
    print(HEADER)
    failures = 0
    for topic, cases in topics().items():
        for index, case in enumerate(cases):
            if arguments.text not in f"{topic}: {case.name}":
                continue
            try:
                line = run_case(topic, index, case)
            except subprocess.CalledProcessError:
                line, failures = row([case.name, "failed", *[""] * 6]), failures + 1
            print(line, flush=True)
            if arguments.publish:
                publish({case.name: line})
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
