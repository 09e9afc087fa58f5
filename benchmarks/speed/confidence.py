"""Confidence sets against arch and bankai-fast-mcs, on one thread with 1,000 resamples."""

import math

import numpy as np

from benchmarks.speed.case import Case

RESAMPLES = 1000


def losses_of(n, m):
    """Squared errors that share a shock, from models that get steadily worse."""
    rng = np.random.default_rng([n, m])
    spread = np.sqrt(1 + np.linspace(0, 20 / np.sqrt(n), m))
    return (rng.standard_normal((n, 1)) + spread * rng.standard_normal((n, m))) ** 2


def ours(n, m, container=None, design=None, **options):
    def setup(folder):
        import bestwhere as bw

        losses = losses_of(n, m) if container is None else container(losses_of(n, m))
        columns = {} if design is None else design(n)
        return lambda: bw.confidence_set(losses, n_resamples=RESAMPLES, **columns, **options)

    return setup


def arch(n, m, statistic="range", resamples=RESAMPLES):
    def setup(folder):
        from arch.bootstrap import MCS

        losses, method = losses_of(n, m), "R" if statistic == "range" else "max"
        return lambda: MCS(losses, 0.05, resamples, math.isqrt(n), method, seed=0).compute()

    return setup


def bankai(n, m, algorithm, resamples=RESAMPLES):
    """It offers the range statistic only."""

    def setup(folder):
        from bankai_fast_mcs import ModelConfidenceSet

        losses = losses_of(n, m)

        def job():
            found = ModelConfidenceSet(losses, seed=0, verbose=False)
            found.run(B=resamples, b=math.isqrt(n), bootstrap="stationary", algorithm=algorithm)
            return found.get_mcs(alpha=0.05)

        return job

    return setup
