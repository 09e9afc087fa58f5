"""Confidence sets against arch and bankai-fast-mcs, on one thread with 1,000 resamples."""

import math

import numpy as np

from benchmarks.speed.case import Baseline, Case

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


def as_pandas(losses):
    import pandas as pd

    return pd.DataFrame(losses).add_prefix("model ")


def as_polars(losses):
    import polars as pl

    return pl.DataFrame(losses)


def panel(n):
    """Weighted rows in long format, sorted by series."""
    series, time = np.divmod(np.arange(n), 200)
    return {"time": time, "cluster": series, "weights": 1.0 + series % 7}


def textbook_cases(n, m, target):
    size = f"{n:,} rows × {m:,} models"
    range_peers = {f"bankai-fast-mcs {way}": bankai(n, m, way) for way in ("1-pass", "2-pass")}
    # arch's range statistic costs resamples × models³: minutes at 1,000 models.
    if m <= 100:
        range_peers["arch"] = arch(n, m)
    stationary = ours(n, m, resampling="stationary")
    return [
        Case(f"confidence_set, stationary, range, {size}", stationary, range_peers, target),
        Case(
            f"confidence_set, stationary, max, {size}",
            ours(n, m, resampling="stationary", statistic="max"),
            {"arch": arch(n, m, "max")},
            target,
        ),
        Case(
            f"confidence_set, auto, {size}",
            ours(n, m),
            {Baseline("our stationary"): stationary},
            0.5,
        ),
    ]


CASES = [
    *textbook_cases(250, 10, 5),
    *textbook_cases(1000, 100, 10),
    *textbook_cases(250, 1000, 50),
    *textbook_cases(100_000, 20, 50),
    Case(
        "confidence_set, auto, pandas, 1,000 rows × 5,000 models (under 500 MB)",
        ours(1000, 5000, as_pandas),
        {"bankai-fast-mcs 2-pass": bankai(1000, 5000, "2-pass", RESAMPLES // 20)},
        peer_scale=20,
    ),
    *(
        Case(
            f"confidence_set, auto, {title}, {n:,} rows × 10 models",
            ours(n, 10, **how),
            {peer: arch(n, 10, resamples=RESAMPLES // 10)},
            peer_scale=10,
        )
        for n in (2000, 100_000, 1_000_000)
        for title, peer, how in (
            ("pandas", "arch", {"container": as_pandas}),
            (
                "Polars with weights, time and cluster",
                Baseline("arch, rows only"),
                {"container": as_polars, "design": panel},
            ),
        )
    ),
]
