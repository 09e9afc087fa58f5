"""`python -m benchmarks.calibration [losses|distributions|regions] [that topic's options]`."""

import sys
from importlib import import_module

TOPICS = ("losses", "distributions", "regions")

if __name__ == "__main__":
    # The topic leaves the command line, so that its own `main` sees only its options.
    chosen = [sys.argv.pop(1)] if len(sys.argv) > 1 else TOPICS
    if chosen[0] not in TOPICS:
        sys.exit(f"Usage: {__doc__}")
    for topic in chosen:
        import_module(f"benchmarks.calibration.{topic}").main()
