"""Save simulated results in the current format, and record their answers.

Run `python tests/saved/make.py` after raising the format's version or adding a kind of result.
Files that exist are left alone: they stand for the files that users have.
"""

import json
from pathlib import Path

import numpy as np

import bestwhere as bw
from bestwhere.distributions.groups import analyse_groups
from bestwhere.storage import FORMAT_VERSION

FOLDER = Path(__file__).parent
NEW_ROWS = {
    "x": [0.05, 0.3, 0.45, 0.55, 0.7, 0.95, None, 0.2],
    "city": ["Oslo", "Lima", "Pune", "Oslo", "Lima", "Pune", "Oslo", "never seen"],
    "a": [1.0, 2.0, 0.5, 0.0, -1.0, 0.25, 1.5, 0.75],
    "b": [0.0, 1.5, 1.0, 0.5, -0.5, 1.25, 0.5, 0.25],
    "c": [0.5, 1.0, -0.5, 1.0, 0.0, 0.75, 1.0, 1.25],
}
LEVELS = np.array([0.1, 0.5, 0.99])


def answers(result):
    """What a user would ask of a result, as JSON-ready data."""
    match result.kind:
        case "comparison":
            return {
                "choices": result.choose(NEW_ROWS).tolist(),
                "predictions": result.predict(NEW_ROWS).tolist(),
                "included": list(result.overall.included),
                "regions": [[region.rule, region.model, region.n] for region in result.regions],
                "gain": ends(result.gain),
            }
        case "fit":
            return {"params": dict(result.params), "quantile": ends(result.quantile(0.99))}
        case "selection":
            return {"included": list(result.included), "quantiles": ends(result.quantile(LEVELS))}
        case "splice":
            return {"best": answers(result.best), "quantiles": ends(result.quantile(LEVELS))}
        case "splice_member":
            quantiles = result.distribution.ppf(LEVELS).tolist()
            return {"families": list(result.families), "quantiles": quantiles}
        case "groups":
            return {label: answers(each) for (label,), each in result.results.items()}
    raise LookupError(f"No questions for {result.kind!r}")


def ends(found):
    return np.array([found.estimate, found.low, found.high]).tolist()


def comparisons(rng, n=600):
    x, city, y = rng.random(n), rng.choice(["Oslo", "Lima", "Pune"], n), rng.normal(size=n)
    good = {"a": (x < 0.5) & (city != "Pune"), "b": (x >= 0.5) & (city != "Pune")}
    good["c"] = city == "Pune"
    table = {name: y + rng.normal(0, np.where(rows, 0.55, 1.0)) for name, rows in good.items()}
    table |= {"y": y, "x": x, "city": city}
    features = {"features": ["x", "city"]}
    options = {
        "tree": features,
        "by": {"by": "city"},
        "moma": features | {"partition": "moma"},
        "pick": features | {"strategy": "pick"},
        "blend": features | {"strategy": "blend"},
    }
    return {
        f"comparison_{name}": bw.compare(table, actual="y", models=list(good), **each)
        for name, each in options.items()
    }


def distributions(rng, n=300):
    x, families = rng.lognormal(1, 0.6, n), ["lognorm", "gamma"]
    spliced = bw.splice(x, cuts=[4], families=[families, ["genpareto", "expon"]])
    return {
        "fit": bw.fit(np.minimum(x, 6), "weibull", region=(1, None), censored=x > 6),
        "selection": bw.compare_distributions(x, [*families, "norm"]),
        "splice": spliced,
        "splice_member": spliced.best,
        "groups": analyse_groups(
            bw.compare_distributions,
            {"x": x},
            np.arange(n) % 2,
            [("home",), ("motor",)],
            families=families,
        ),
    }


if __name__ == "__main__":
    folder, rng = FOLDER / f"v{FORMAT_VERSION}", np.random.default_rng(0)
    (folder / "answers").mkdir(parents=True, exist_ok=True)
    for name, result in (comparisons(rng) | distributions(rng)).items():
        if not (path := folder / f"{name}.json").exists():
            result.save(path)
            text = json.dumps(answers(result), ensure_ascii=False)
            (folder / "answers" / path.name).write_text(text + "\n", encoding="utf-8")
