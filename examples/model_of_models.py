"""Examples 2.10, 4.1 and 4.2 of Figini, Uberti and Torrente, on simulated data.

The paper's data were not published, so the numbers differ from its own. As there, the losses are
those of the rows that fitted the models.

    python examples/model_of_models.py [folder for the figures]
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import bestwhere as bw

COLOURS = {"linear": "#0072B2", "quadratic": "#E69F00", "cubic": "#009E73"}
MARKERS = {"linear": "+", "quadratic": "*", "cubic": "o"}
POLYNOMIALS = [
    (name, make_pipeline(PolynomialFeatures(degree), LinearRegression()))
    for degree, name in enumerate(COLOURS, start=1)
]


def curve():
    rng = np.random.default_rng(3)
    x = np.sort(rng.uniform(0, 6.5, 40))
    return x[:, None], 0.3 - 0.12 * x + 0.5 * np.sin(1.6 * x) + rng.normal(0, 0.12, 40)


def squared_error(model, X, y):
    return float(((y - model.predict(X)) ** 2).sum())


def example_2_10(folder):
    """Three intervals, then a refinement of them. Returns the best single loss, then theirs."""
    X, y = curve()
    grid = np.linspace(0, 6.5, 400)[:, None]
    figure = Figure(figsize=(9, 3), layout="constrained")
    first, *others = figure.subplots(1, 3, sharey=True)
    totals = [min(squared_error(model.fit(X, y), X, y) for _, model in POLYNOMIALS)]
    for name, model in POLYNOMIALS:
        first.plot(grid, model.predict(grid), color=COLOURS[name], label=name)
    first.set(title=f"Best single model: {totals[0]:.3f}", ylabel="y")
    first.legend(frameon=False)
    for ax, cuts in zip(others, ([1.82, 4.2], [0.8, 1.82, 3.1, 4.2, 5.03]), strict=True):
        model = bw.MoMRegressor(
            POLYNOMIALS, partition=lambda X, cuts=cuts: np.digitize(X[:, 0], cuts), in_sample=True
        ).fit(X, y)
        totals.append(squared_error(model, X, y))
        for name, colour in COLOURS.items():
            ax.plot(grid, np.where(model.choose(grid) == name, model.predict(grid), np.nan), colour)
        for cut in cuts:
            ax.axvline(cut, color="0.85", zorder=0)
        ax.set_title(f"{len(cuts) + 1} intervals: {totals[-1]:.3f}")
    for ax in figure.axes:
        ax.scatter(X, y, s=8, color="0.3")
        ax.set_xlabel("x")
    figure.savefig(folder / "mom-intervals.png", dpi=80)
    return totals


def with_both_rules(X, losses, points, labels, path, **sizes):
    """Draw each row's model under each stopping rule. Returns the best single loss, then theirs."""
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    totals = [min(column.sum() for column in losses.values())]
    for ax, stop in zip(figure.subplots(1, 2, sharey=True), ("paper", "peak"), strict=True):
        moma = bw.MoMa(**sizes, stop=stop).fit(X, losses)
        chosen = moma.models_[moma.apply(X)]
        totals.append(sum(column[chosen == name].sum() for name, column in losses.items()))
        for name, colour in COLOURS.items():
            own = points[chosen == name]
            ax.scatter(*own.T, s=22, color=colour, marker=MARKERS[name], label=name)
        count = len(moma.models_)
        title = f'stop="{stop}", {count} region{"s" * (count > 1)}: {totals[-1]:.3f}'
        ax.set(title=title, xlabel=labels[0], ylabel=labels[1])
    figure.suptitle(f"Sum of squared errors; the best single model has {totals[0]:.3f}")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=80)
    return totals


def example_4_1(folder):
    """MoMa finds its own partition of the same forty points."""
    X, y = curve()
    losses = {name: (y - model.fit(X, y).predict(X)) ** 2 for name, model in POLYNOMIALS}
    path = folder / "moma-line.png"
    return with_both_rules(X, losses, np.c_[X, y], ("x", "y"), path, p=0.1, d1=6, d2=10)


def example_4_2(folder):
    """MoMa on 300 points in a square, with three given models that each suit a part of it."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-5, 5, (300, 2))
    u, v = X.T / 5
    models = {"linear": u - v, "quadratic": u**2 + v**2 - 0.5, "cubic": u**3 + v**3}
    truth = np.select([u < -0.3, v > 0], [models["linear"], models["quadratic"]], models["cubic"])
    y = truth + rng.normal(0, 0.1, 300)
    losses = {name: (y - predicted) ** 2 for name, predicted in models.items()}
    path = folder / "moma-plane.png"
    return with_both_rules(X, losses, X, ("x₁", "x₂"), path, p=0.02, d1=20, d2=30)


if __name__ == "__main__":
    for example in (example_2_10, example_4_1, example_4_2):
        totals = example(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
        print(example.__name__, *(f"{total:.3f}" for total in totals))
