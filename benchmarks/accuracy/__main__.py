"""Print each method's test loss over the best single model's, and check the targets.

    python -m benchmarks.accuracy [--cache folder] [--publish | part of a name]

It needs BESTWHERE_REFERENCE_DATA. The exit status is 1 if a target is missed.
"""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory

from benchmarks.accuracy.peers import PEERS, best_single
from benchmarks.accuracy.strategies import STRATEGIES
from benchmarks.accuracy.tasks import Task, forecast_tasks, table_specs, table_tasks

WORST_ALLOWED = 1.015
PAGE = Path(__file__).parents[2] / "docs" / "accuracy.md"


def measure(data: Path, wanted: str, memory: Memory) -> pd.DataFrame:
    """One row for each task. Only the members' and the peers' predictions are cached."""
    methods = STRATEGIES | {name: memory.cache(peer) for name, peer in PEERS.items()}
    ratios = {}
    for task in _tasks(data, wanted, memory):
        print(f"{task.name} ({task.group})", file=sys.stderr)
        single = task.score(task.test, best_single(task))
        ratios[task.group, task.name] = {
            name: task.score(task.test, method(task)) / single for name, method in methods.items()
        }
    return pd.DataFrame.from_dict(ratios, orient="index")


def targets(ratios: pd.DataFrame) -> Iterator[tuple[bool, str]]:
    groups = dict(list(ratios.groupby(level=0, sort=False))) | {"all": ratios}
    for group, own in groups.items():
        mean = _geometric_mean(own)
        blend, convex = 1 - mean["Blend"], 1 - mean["Convex"]
        yield blend >= 2 * convex, f"{group}: blend saves {blend:.1%}, convex {convex:.1%}"
        pick, deskit = mean["Pick"], mean["deskit"]
        yield pick < deskit, f"{group}: pick reaches {pick:.3f}, deskit {deskit:.3f}"
    for strategy in ("Map", "Pick", "Blend"):
        (group, name), worst = ratios[strategy].idxmax(), ratios[strategy].max()
        yield worst <= WORST_ALLOWED, f"{strategy} is worst on {name} ({group}): {worst:.4f}"


def report(ratios: pd.DataFrame) -> dict[str, str]:
    """The Markdown for each marked part of the page."""
    groups = dict(list(ratios.groupby(level=0, sort=False)))
    summary = {
        f"{group} ({len(own)})": [
            f"{mean:.3f} ({worst:.2f})"
            for mean, worst in zip(_geometric_mean(own), own.max(), strict=True)
        ]
        for group, own in groups.items()
    }
    outcomes = {text: "Met" if met else "**Missed**" for met, text in targets(ratios)}
    return {
        "tables": "\n".join(
            _markdown(own.droplevel(0).map("{:.3f}".format), group.capitalize())
            for group, own in groups.items()
        ),
        "summary": _markdown(pd.DataFrame(summary, index=ratios.columns), "Method"),
        "targets": _markdown(pd.DataFrame({"Target": outcomes}), "Measured"),
    }


def publish(parts: dict[str, str], page: Path) -> None:
    """Replace what lies between `<!-- name -->` and `<!-- end -->`."""
    text = page.read_text(encoding="utf-8")
    for name, part in parts.items():
        before, after = re.split(f"<!-- {name} -->.*?<!-- end -->", text, flags=re.DOTALL)
        text = f"{before}<!-- {name} -->\n\n{part}\n<!-- end -->{after}"
    page.write_text(text, encoding="utf-8")


def _tasks(data: Path, wanted: str, memory: Memory) -> Iterator[Task]:
    for spec in table_specs(data):
        if wanted in spec["item"]:
            yield from memory.cache(table_tasks)(spec)
    yield from (task for task in forecast_tasks(data) if wanted in task.name)


def _geometric_mean(ratios: pd.DataFrame) -> pd.Series:
    return np.exp(np.log(ratios).mean())


def _markdown(cells: pd.DataFrame, corner: str) -> str:
    rows = [[corner, *cells.columns], ["---"] + ["---:"] * cells.shape[1], *cells.itertuples()]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("name", nargs="?", default="", help="run only tables with this in the name")
    parser.add_argument("--cache", help="a folder for the members' and the peers' predictions")
    parser.add_argument("--publish", action="store_true", help="rewrite docs/accuracy.md's tables")
    arguments = parser.parse_args()
    if arguments.publish and arguments.name:
        parser.error("The page shows every table. Leave out the name, or --publish.")
    if "BESTWHERE_REFERENCE_DATA" not in os.environ:
        parser.error("Set BESTWHERE_REFERENCE_DATA to the folder of reference data.")
    data = Path(os.environ["BESTWHERE_REFERENCE_DATA"])
    ratios = measure(data, arguments.name, Memory(arguments.cache, verbose=0))
    if ratios.empty:
        parser.error(f"No table has {arguments.name!r} in its name.")

    parts = report(ratios)
    print(*parts.values(), sep="\n")
    if arguments.publish:
        publish(parts, PAGE)
    return int(not all(met for met, _ in targets(ratios)))


if __name__ == "__main__":
    sys.exit(main())
