"""Time one side of one case, in a process of its own. Peak memory is read from Linux's /proc."""

import json
import os
import re
import resource
import sys
import time
from importlib import import_module
from pathlib import Path

# A first run this long is the figure: imports and caches hardly matter in it.
LONG_SECONDS = 6.0
REPEAT_SECONDS = 0.6


def measure(job):
    # Forget the peak of building the input; the input itself still counts.
    Path("/proc/self/clear_refs").write_text("5")
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    times = [timed(job)]
    own = int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1])
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    while times[0] < LONG_SECONDS and sum(times[1:]) < REPEAT_SECONDS:
        times.append(timed(job))
    peak = max(own, children.ru_maxrss if children.ru_utime > before.ru_utime else 0)
    return {"seconds": min(times), "megabytes": peak / 1024}


def timed(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


if __name__ == "__main__":
    topic, index, side, folder = sys.argv[1:]
    case = import_module(f"benchmarks.speed.{topic}").CASES[int(index)]
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: case.threads])
    setup = case.peers[side] if side else case.ours
    Path(folder, "measured.json").write_text(json.dumps(measure(setup(Path(folder)))))
