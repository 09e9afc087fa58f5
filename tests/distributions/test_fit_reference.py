"""Fits against R's fitdistrplus, actuar, evd and survival, on public data."""

import json
from functools import cache

import numpy as np
import pytest

import bestwhere as bw

# R's family: ours, and for each R parameter our name, its value from ours, and |dR/dours|.
SAME = (lambda v: v, lambda v: 1.0)
SHAPE_SCALE = {"shape": ("c", *SAME), "scale": ("scale", *SAME)}
GAMMA = {"shape": ("a", *SAME), "scale": ("scale", *SAME)}
LOCATION = {"location": ("loc", *SAME), "scale": ("scale", *SAME)}
FAMILIES = {
    "norm": ("norm", {"mean": ("loc", *SAME), "sd": ("scale", *SAME)}),
    "logis": ("logistic", LOCATION),
    "cauchy": ("cauchy", LOCATION),
    "lst": ("t", {"df": ("df", *SAME), **LOCATION}),
    "lnorm": ("lognorm", {"meanlog": ("scale", np.log, lambda v: 1 / v), "sdlog": ("s", *SAME)}),
    "gamma": ("gamma", GAMMA),
    "weibull": ("weibull_min", SHAPE_SCALE),
    "exp": ("expon", {"rate": ("scale", lambda v: 1 / v, lambda v: v**-2)}),
    "llogis": ("fisk", SHAPE_SCALE),
    "pareto": ("lomax", SHAPE_SCALE),
    "pareto1": ("pareto", {"shape": ("b", *SAME)}),
    "invgamma": ("invgamma", GAMMA),
    "invweibull": ("invweibull", SHAPE_SCALE),
    "burr": ("burr12", {"shape1": ("d", *SAME), "shape2": ("c", *SAME), "scale": ("scale", *SAME)}),
    "gumbel": ("gumbel_r", {"alpha": ("loc", *SAME), "scale": ("scale", *SAME)}),
    "gev": (
        "genextreme",
        {"loc": ("loc", *SAME), "scale": ("scale", *SAME), "shape": ("c", np.negative, SAME[1])},
    ),
    "gpd": ("genpareto", SHAPE_SCALE),
    "pois": ("poisson", {"lambda": ("mu", *SAME)}),
    "nbinom": ("nbinom", {"size": ("n", *SAME)}),
    "geom": ("geom", {"prob": ("p", *SAME)}),
}


@cache
def read_csv(path):
    return np.genfromtxt(path, delimiter=",", names=True)


def column(folder, spec):
    file, names = spec.split(":")
    table = read_csv(folder / "distributions" / file)
    return np.column_stack([table[name] for name in names.split(",")]).squeeze()


@pytest.fixture(scope="module")
def reference(reference_data):
    return json.loads((reference_data / "distributions" / "reference.json").read_text())


def arguments(entry, x, unit):
    if entry["kind"] == "truncated":
        ends = (entry.get("lo"), entry.get("hi"))
        return x * unit, {"region": tuple(None if end is None else end * unit for end in ends)}
    if entry["kind"] == "frequency_weights":
        values, counts = np.unique(x, return_counts=True)
        return values * unit, {"counts": counts}
    if entry["kind"] == "real_weights":
        return x * unit, {"weights": 1 / x}
    return x * unit, {"bias": "length"} if entry["kind"] == "length_biased" else {}


def disagreements(entry, x, unit):
    family, parameters = FAMILIES[entry["family"]]
    data, options = arguments(entry, x, unit)
    fit = bw.fit(data, family, **options)
    densities = fit.n if x.ndim == 1 else np.sum(x[:, 0] == x[:, 1])
    if abs(fit.loglik + densities * np.log(unit) - entry["loglik"]) > 1e-5:
        yield "loglik", fit.loglik, entry["loglik"]
    interior = entry["status"] == "interior"
    if fit.status != ("converged" if interior else "no interior maximum"):
        yield "status", fit.status
    # survreg's robust errors leave the weights out of the middle of the sandwich. Ours are
    # checked against the formula and by simulation in test_fit_options.py.
    errors = entry["kind"] != "real_weights" and entry["se"]
    for theirs, (ours, convert, slope) in parameters.items() if interior else ():
        size = unit if ours in ("loc", "scale") else 1
        value, error = fit.params[ours] / size, fit.stderr[ours] / size
        if convert(value) != pytest.approx(entry["params"][theirs], rel=5e-5):
            yield theirs, convert(value), entry["params"][theirs]
        if errors and error * slope(value) != pytest.approx(entry["se"][theirs], rel=2e-4):
            yield f"se of {theirs}", error * slope(value), entry["se"][theirs]


@pytest.mark.parametrize("unit", [1, 1e9, 1e-9])
def test_every_single_family_fit_agrees_with_r_in_any_unit(reference, reference_data, unit):
    entries = {
        name: entry
        for name, entry in reference["fits"].items()
        if entry["family"] in FAMILIES and (unit == 1 or "toxocara" not in name)
    }
    assert len(entries) > 90
    wrong = [
        (name, *problem)
        for name, entry in entries.items()
        for problem in disagreements(entry, column(reference_data, entry["data"]), unit)
    ]
    assert not wrong, "\n".join(map(str, wrong))


def test_port_pirie_in_millimetres_has_a_100_year_level_of_4688(reference, reference_data):
    expected = reference["fits"]["portpirie/gev"]["quantile_0.99"]
    level = bw.fit(1000 * column(reference_data, "portpirie.csv:level"), "gev").quantile(0.99)
    assert level.estimate == pytest.approx(1000 * expected["estimate"], rel=1e-6)
    assert level.stderr == pytest.approx(1000 * expected["delta_se"], rel=1e-4)
    assert level.estimate - level.low < level.high - level.estimate


def test_moby_dick_favours_the_power_law_without_underflow(reference, reference_data):
    from bestwhere.distributions.catalogue import find_family
    from bestwhere.distributions.fitting import fit_rows
    from bestwhere.distributions.sample import read_sample

    sample = read_sample(column(reference_data, "moby.csv:count"), region=(7, None))
    (power, first), (_, second) = (
        fit_rows(sample, find_family(name)) for name in ("power law", "geometric")
    )
    assert power.n == reference["moby"]["ntail"]
    assert power.params["a"] == pytest.approx(reference["moby"]["alpha"], abs=1e-4)
    assert power.loglik == pytest.approx(reference["moby"]["loglik"], abs=1e-4)
    z = np.sqrt(sample.n) * np.mean(first - second) / np.std(first - second)
    assert z == pytest.approx(9.137, abs=0.01)


def test_an_own_family_reproduces_rs_normal_mixture(reference, reference_data):
    def logpdf(x, w, m1, s1, m2, s2):
        first = w / s1 * np.exp(-(((x - m1) / s1) ** 2) / 2)
        second = (1 - w) / s2 * np.exp(-(((x - m2) / s2) ** 2) / 2)
        return np.log((first + second) / np.sqrt(2 * np.pi))

    start = {"w": 0.5, "m1": 50, "s1": 8, "m2": 85, "s2": 8}
    bounds = {"w": (0, 1), "s1": (0, None), "s2": (0, None)}
    entry = reference["fits"]["faithful_waiting/normmix2"]
    mixture = bw.OwnFamily("mixture", logpdf, start, bounds=bounds)
    fit = bw.fit(column(reference_data, entry["data"]), mixture)
    assert fit.loglik == pytest.approx(entry["loglik"], abs=1e-6)
    assert fit.params == pytest.approx(entry["params"], rel=1e-5)
    assert fit.stderr == pytest.approx(entry["se"], rel=1e-4)
