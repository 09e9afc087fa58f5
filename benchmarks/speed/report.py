"""Plots and pages. No peer makes them, so the baseline is plain Matplotlib on the same rows."""

import io

import matplotlib.pyplot as plt
import numpy as np

import bestwhere as bw
from benchmarks.speed.case import Baseline, Case

plt.switch_backend("Agg")


def _table(n_rows):
    rng = np.random.default_rng(0)
    table = {f"x{i}": rng.normal(size=n_rows) for i in range(3)}
    for i in range(5):
        table[f"m{i}"] = rng.exponential(size=n_rows) + ((table["x0"] > 0) == i % 2)
    return table


def _values(n_rows):
    return np.random.default_rng(0).lognormal(size=n_rows)


def _save(figure, form):
    figure.savefig(io.BytesIO(), format=form)
    plt.close(figure)


def _comparison_page(n_rows):
    def ours(folder):
        found = bw.compare(
            _table(n_rows), models="m*", features=["x0", "x1", "x2"], higher_is_better=False
        )
        return lambda: found.report(folder / "comparison.html")

    def plain(folder):
        table = _table(n_rows)

        def job():
            # As many pictures as the page has.
            for picture in range(7):
                x = table[f"x{picture % 3}"]
                bins = np.searchsorted(np.quantile(x, np.arange(1, 12) / 12), x)
                figure, ax = plt.subplots(layout="constrained")
                for i in range(5):
                    means = np.bincount(bins, table[f"m{i}"]) / np.bincount(bins)
                    ax.plot(means, "o-", label=f"m{i}")
                ax.legend()
                _save(figure, "svg")

        return job

    return Case(
        f"page of a comparison, {n_rows:,} rows", ours, {Baseline("seven plain line charts"): plain}
    )


def _tail_plot(n_rows):
    def ours(folder):
        fit = bw.fit(_values(n_rows), "lognorm")
        return lambda: _save(fit.plot("survival").figure, "png")

    def plain(folder):
        x = _values(n_rows)

        def job():
            figure, ax = plt.subplots(layout="constrained")
            ax.loglog(np.sort(x), np.arange(n_rows, 0, -1) / n_rows, ".")
            _save(figure, "png")

        return job

    return Case(
        f"survival plot of a fit, {n_rows:,} rows", ours, {Baseline("plain Matplotlib"): plain}
    )


def _distribution_page(title, analyse):
    def case(n_rows):
        def ours(folder):
            found = analyse(_values(n_rows))
            return lambda: found.report(folder / "distribution.html")

        def plain(folder):
            x = _values(n_rows)

            def job():
                for _ in range(5):
                    figure, ax = plt.subplots(layout="constrained")
                    ax.hist(np.log(x), 50)
                    _save(figure, "svg")

            return job

        peers = {Baseline("five plain histograms"): plain}
        return Case(f"page of {title}, {n_rows:,} rows", ours, peers)

    return case


def _interval_ends(x):
    return np.column_stack([x, 1.3 * x])


def _map_plot(n_rows):
    def ours(folder):
        found = bw.compare(
            _table(n_rows), models="m*", features=["x0", "x1", "x2"], higher_is_better=False
        )
        return lambda: _save(found.plot("map", features=["x0", "x1"]).figure, "png")

    def plain(folder):
        table = _table(n_rows)

        def job():
            figure, ax = plt.subplots(layout="constrained")
            ax.hexbin(table["x0"], table["x1"], table["m0"], gridsize=12)
            _save(figure, "png")

        return job

    peers = {Baseline("plain Matplotlib"): plain}
    return Case(f"map of a comparison, {n_rows:,} rows", ours, peers)


_MAKERS = (
    _comparison_page,
    _map_plot,
    _distribution_page("a set of families", bw.compare_distributions),
    _distribution_page("a splice", lambda x: bw.splice(x, cuts=[3])),
    _distribution_page("a fit to intervals", lambda x: bw.fit(_interval_ends(x), "lognorm")),
    _tail_plot,
)
CASES = [make(n_rows) for make in _MAKERS for n_rows in (1000, 100_000, 1_000_000)]
