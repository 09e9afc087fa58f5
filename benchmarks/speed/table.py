"""Measurements as the rows of docs/benchmarks.md."""

import re
from pathlib import Path

from benchmarks.speed.case import Baseline

PAGE = Path(__file__).parents[2] / "docs" / "benchmarks.md"
MARKER = "<!-- The tables below are written by: python -m benchmarks.speed --publish -->"
HEADER = (
    "| Case | Time | Growth | MB | Fastest peer or *baseline* | Its time | Its MB | Ratio "
    "| Target |\n|---|--:|--:|--:|---|--:|--:|--:|--:|"
)
MISSED = "**missed**"
# Sorting and falling out of the cache cost a larger input this much more for each row.
MOST_GROWTH = 1.6
_SIZE = re.compile(r"([\d,]*\d)( million)?(?= (?:new )?(?:rows|items|groups))")


def growth(name, seconds, earlier):
    """Time for each row, over that of the nearest smaller case that differs only in its size."""
    if not (found := _SIZE.search(name)):
        return None
    smaller = [
        (size, time)
        for other, time in earlier.items()
        if _SIZE.sub("", other, 1) == _SIZE.sub("", name, 1)
        and (size := _size(_SIZE.search(other))) < _size(found)
    ]
    if not smaller:
        return None
    size, time = max(smaller)
    return seconds / _size(found) / (time / size)


def row(case, ours, peers, grown):
    growth_text = "" if grown is None else f"{grown:.2f} {MISSED * (grown > MOST_GROWTH)}".strip()
    cells = [case.name, _duration(ours["seconds"]), growth_text, f"{ours['megabytes']:,.0f}"]
    if not peers:
        return _joined([*cells, *[""] * 5])
    name, peer = min(peers.items(), key=lambda item: item[1]["seconds"])
    seconds = peer["seconds"] * case.peer_scale
    ratio, is_baseline = seconds / ours["seconds"], isinstance(name, Baseline)
    target = case.target if is_baseline else max(case.target or 1, 1)
    return _joined(
        [
            *cells,
            f"*{name}*" if is_baseline else name,
            _duration(seconds) + "†" * (case.peer_scale != 1),
            f"{peer['megabytes']:,.0f}",
            f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.{2 + (0.9 < ratio < 1.1)}g}×",
            "" if target is None else f"{target:.3g}× {MISSED * (ratio < target)}".strip(),
        ]
    )


def failed_row(case):
    return _joined([case.name, f"failed, {MISSED}", *[""] * 7])


def publish(measured, topics):
    """Put the new rows in the page, keeping those of the cases that were not run."""
    prose, _, tables = PAGE.read_text(encoding="utf-8").partition(MARKER)
    lines = [line for line in tables.splitlines() if line.startswith("| ")]
    rows = {line.split(" | ")[0][2:]: line for line in lines} | measured
    sections = [
        f"## {topic.replace('_', ' ').capitalize()}\n\n{HEADER}\n"
        + "".join(f"{rows[case.name]}\n" for case in cases if case.name in rows)
        for topic, cases in topics.items()
    ]
    PAGE.write_text(f"{prose}{MARKER}\n\n" + "\n".join(sections), encoding="utf-8")


def _size(found):
    return int(found[1].replace(",", "")) * (1_000_000 if found[2] else 1)


def _duration(seconds):
    if seconds >= 100:
        return f"{seconds:,.0f} s"
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def _joined(cells):
    return f"| {' | '.join(cells)} |"
