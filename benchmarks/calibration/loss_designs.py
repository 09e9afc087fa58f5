"""Simulated losses in which every model has exactly the same expected loss.

A design takes (rng, n, m) and returns the losses and the options that describe them. The constants
of `resampling="auto"` were settled on `ORDINARY` and `SLOW`, and with `OUT_OF_REACH` in view.
`HELD_OUT` set none of them.
"""

import numpy as np
from scipy.signal import fftconvolve, lfilter


def autoregression(rng, n, m, rho):
    """Stationary, with unit variance."""
    shocks = rng.standard_normal((n, m))
    shocks[1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], shocks, axis=0)


def moving_sum(rng, n, m, steps):
    """The errors of forecasts made `steps` ahead, with unit variance."""
    walk = np.cumsum(rng.standard_normal((n + steps, m)), axis=0)
    return (walk[steps:] - walk[:-steps]) / np.sqrt(steps)


def unequal(centred):
    """Scales from 1 to 4, so that the differences are skewed too."""
    return centred * np.geomspace(1, 4, centred.shape[1])


def clustered(rng, labels, m, effect=1.0):
    shared = rng.standard_normal((labels.max() + 1, m))[labels]
    return effect * shared + rng.standard_normal(shared.shape)


def independent(rng, n, m):
    return rng.standard_normal((n, m)), {}


def ar(rho, noise=0.0):
    def design(rng, n, m):
        return autoregression(rng, n, m, rho) + noise * rng.standard_normal((n, m)), {}

    return design


def multi_step(steps):
    """Squared errors, partly shared between the models."""

    def design(rng, n, m):
        return (moving_sum(rng, n, 1, steps) + moving_sum(rng, n, m, steps)) ** 2, {}

    return design


def skewed(rng, n, m):
    return unequal(rng.standard_t(5, (n, m)) ** 2 - 5 / 3), {}


def skewed_and_dependent(rng, n, m):
    return unequal(autoregression(rng, n, m, 0.8) ** 2 - 1), {}


def zero_one(rate):
    """Mistakes, more likely for every model on some rows."""

    def design(rng, n, m):
        return (rng.random((n, m)) < rate * rng.uniform(0, 2, (n, 1))).astype(float), {}

    return design


def equal_clusters(rng, n, m):
    labels = rng.permutation(n) // 10
    return clustered(rng, labels, m), {"cluster": labels}


def unequal_clusters(rng, n, m):
    sizes = rng.lognormal(0, 1.2, 20)
    labels = rng.choice(20, n, p=sizes / sizes.sum())
    return clustered(rng, labels, m), {"cluster": labels}


def weighted(rng, n, m):
    return rng.standard_normal((n, m)), {"weights": rng.lognormal(0, 1.5, n)}


def one_persistent(rng, n, m):
    losses = rng.standard_normal((n, m))
    losses[:, :1] = autoregression(rng, n, 1, 0.9)
    return losses, {}


def sorted_by_series(count, effect):
    """Series one after another, with nothing said about them."""

    def design(rng, n, m):
        return clustered(rng, np.arange(n) * count // n, m, effect), {}

    return design


def panel(rng, n, m):
    """Five rows a period, sorted by series, with a persistent shock in each period."""
    time = np.arange(n) % (n // 5)
    return autoregression(rng, n // 5, m, 0.6)[time] + rng.standard_normal((n, m)), {"time": time}


def two_way(rng, n, m):
    series, time = np.divmod(np.arange(n), n // 10)
    losses = autoregression(rng, time.max() + 1, m, 0.5)[time] + clustered(rng, series, m)
    return losses, {"time": time, "cluster": series}


def lognormal(rng, n, m):
    return unequal(rng.lognormal(0, 1, (n, m)) - np.exp(0.5)), {}


def one_skewed(rng, n, m):
    losses = 0.5 * rng.standard_normal((n, m))
    losses[:, 0] = rng.standard_normal(n) ** 2 - 1
    return losses, {}


def changing_volatility(rng, n, m):
    return np.exp(0.7 * autoregression(rng, n, 1, 0.95)) * rng.standard_normal((n, m)) ** 2, {}


def seasonal(rng, n, m):
    phases = np.arange(n)[:, None] / 12 + rng.random(m)
    return 1.5 * np.sin(2 * np.pi * phases) + autoregression(rng, n, m, 0.7), {}


def near_duplicates(rng, n, m):
    """Three families, whose members differ little and persistently."""
    families = rng.standard_normal((n, 3))[:, np.arange(m) % 3]
    return families + 0.05 * autoregression(rng, n, m, 0.8), {}


def four_clusters(rng, n, m):
    labels = rng.choice(4, n, p=[0.55, 0.25, 0.12, 0.08])
    return clustered(rng, labels, m), {"cluster": labels}


def heavy_rows_vary_more(rng, n, m):
    weights = 1 + rng.pareto(1.2, n)
    return np.sqrt(weights)[:, None] * rng.standard_normal((n, m)), {"weights": weights}


def discounted(rng, n, m):
    return autoregression(rng, n, m, 0.5), {"weights": np.geomspace(1e-3, 1, n)}


def fractional(rng, n, m, order):
    """Fractionally integrated noise, cut at 2n lags."""
    lags = np.arange(1, 2 * n)
    response = np.append(1, np.cumprod((lags - 1 + order) / lags))[:, None]
    return fftconvolve(rng.standard_normal((3 * n - 1, m)), response, "valid", axes=0)


def long_memory(order, noise=0.0):
    def design(rng, n, m):
        return fractional(rng, n, m, order) + noise * rng.standard_normal((n, m)), {}

    return design


def drift(spans, noise=0.0):
    """An autoregression that forgets its level `spans` times in the sample, however long."""
    return lambda rng, n, m: ar(1 - spans / n, noise)(rng, n, m)


def long_and_short_memory(rng, n, m):
    return lfilter([1], [1, -0.4], fractional(rng, n, m, 0.25), axis=0), {}


def one_with_long_memory(rng, n, m):
    losses = rng.standard_normal((n, m))
    losses[:, :1] = fractional(rng, n, 1, 0.35)
    return losses, {}


def volatility_with_long_memory(rng, n, m):
    return np.exp(0.6 * fractional(rng, n, m, 0.35)) * rng.gamma(4, 0.25, (n, m)), {}


def absolute_with_long_memory(rng, n, m):
    return np.abs(fractional(rng, n, 1, 0.3) + fractional(rng, n, m, 0.4)), {}


def three_time_scales(rng, n, m):
    parts = ((1, 0.3), (0.6, 0.9), (0.4, 0.99))
    return sum(size * autoregression(rng, n, m, rho) for size, rho in parts), {}


def regimes(rng, n, m):
    """Each model jumps to a new level at its own times, six times on average."""
    regime = np.cumsum(rng.random((n, m)) < 6 / n, axis=0)
    levels = np.take_along_axis(rng.standard_normal((regime.max() + 1, m)), regime, axis=0)
    return levels + rng.standard_normal((n, m)), {}


def rare_disaster(rng, n, m):
    """One model wins slightly on most rows and pays it all back on one row in 200."""
    losses = 0.5 * rng.standard_normal((n, m))
    losses[:, 0] += 40 * (rng.random(n) < 0.005) - 0.2
    return losses, {}


ORDINARY = {
    "Independent": independent,
    "AR(0.5)": ar(0.5),
    "AR(0.9)": ar(0.9),
    "AR(0.9) plus noise": ar(0.9, 1.0),
    "12 steps ahead, squared": multi_step(12),
    "Squared t(5), unequal scales": skewed,
    "Squared AR(0.8), unequal scales": skewed_and_dependent,
    "0/1, 20% wrong": zero_one(0.2),
    "Clusters of 10": equal_clusters,
    "20 unequal clusters": unequal_clusters,
    "Lognormal weights": weighted,
    "One persistent model": one_persistent,
    "Sorted by series, undeclared": sorted_by_series(10, 0.5),
    "Five rows a period": panel,
    "Time and cluster": two_way,
}
SLOW = {
    "AR(0.8) under twice the noise": ar(0.8, 2.0),
    "Seasonal plus AR(0.7)": seasonal,
    "AR(0.98)": ar(0.98),
    "AR(1 − 2/n)": drift(2),
    "AR(1 − 8/n) plus noise": drift(8, 1.0),
    "Ten very different series, undeclared": sorted_by_series(10, 3.0),
    "Long memory, d = 0.15": long_memory(0.15),
    "Long memory, d = 0.3": long_memory(0.3),
    "Long memory, d = 0.4": long_memory(0.4),
    "Long memory, d = 0.25, and AR(0.4)": long_and_short_memory,
    "One model with long memory": one_with_long_memory,
    "Volatility with long memory": volatility_with_long_memory,
}
HELD_OUT = {
    "AR(0.7)": ar(0.7),
    "AR(−0.5)": ar(-0.5),
    "60 steps ahead, squared": multi_step(60),
    "Lognormal, unequal scales": lognormal,
    "One skewed model": one_skewed,
    "Changing volatility": changing_volatility,
    "Near-duplicates": near_duplicates,
    "0/1, 3% wrong": zero_one(0.03),
    "4 unequal clusters": four_clusters,
    "Pareto weights, heavy rows vary more": heavy_rows_vary_more,
    "Discounted AR(0.5)": discounted,
    "Three time scales": three_time_scales,
    "Six regimes": regimes,
    "Long memory, d = 0.22": long_memory(0.22),
    "Absolute errors with long memory": absolute_with_long_memory,
    "AR(1 − 20/n) under thrice the noise": drift(20, 3.0),
}
OUT_OF_REACH = {
    "Rare disaster": rare_disaster,
    "Long memory, d = 0.4, under twice the noise": long_memory(0.4, 2.0),
    "Five series, undeclared": sorted_by_series(5, 1.0),
}
DESIGNS = ORDINARY | SLOW | HELD_OUT | OUT_OF_REACH
