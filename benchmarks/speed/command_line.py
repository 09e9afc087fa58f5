"""Whole commands: from the shell, start-up included, and `apply` from file to file."""

import os
import subprocess
import sys
from functools import partial

from benchmarks.speed.case import Baseline, Case
from benchmarks.speed.files import MODELS, backtest, saved

FEATURES = ["region", "horizon", "price"]
FAMILIES = ["gamma", "lognorm", "weibull_min", "norm"]
ARCH = f"""
import sys
import pandas as pd
from arch.bootstrap import MCS

table = pd.read_csv(sys.argv[1])
mcs = MCS(table[{MODELS}].sub(table["y"], axis=0) ** 2, size=0.05, seed=0)
mcs.compute()
print(mcs.included)
"""
SCIPY = f"""
import sys
import pandas as pd
from scipy import stats

values = pd.read_csv(sys.argv[1])["y"]
for name in {FAMILIES}:
    print(getattr(stats, name).fit(values, **({{}} if name == "norm" else {{"floc": 0}})))
"""
SCIPY_SPLICE = f"""
import sys
import pandas as pd
from scipy import stats

values = pd.read_csv(sys.argv[1])["y"]
for piece in (values[values <= 300], values[values > 300] - 300):
    for name in {FAMILIES}:
        print(getattr(stats, name).fit(piece, **({{}} if name == "norm" else {{"floc": 0}})))
"""


def process(folder, *arguments):
    """Run once untimed, so that both sides have their bytecode as an installed package does."""
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, *map(str, arguments)]
    job = partial(
        subprocess.run, command, cwd=folder, env=environment, capture_output=True, check=True
    )
    job()
    return job


def command(folder, n, name, options):
    return process(folder, "-m", "bestwhere", name, saved(folder, n, "csv"), *options.split())


def script(folder, n, code):
    return process(folder, "-c", code, saved(folder, n, "csv"))


def learned(folder):
    import bestwhere as bw

    comparison = bw.compare(backtest(50_000), actual="y", models=MODELS, features=FEATURES)
    comparison.save(folder / "map.json")
    return comparison


def apply(folder, n, form):
    from bestwhere.cli import main

    learned(folder)
    paths = [folder / "map.json", saved(folder, n, form), "--out", folder / f"out.{form}"]

    def job():
        assert main(["apply", *map(str, paths), "--json"]) == 0

    return job


def polars_rules(folder, n, form):
    import polars as pl

    rules, path = pl.sql_expr(learned(folder).to_sql()), saved(folder, n, form)
    prediction = pl.coalesce(pl.when(pl.col("model") == name).then(name) for name in MODELS)

    def job():
        table = getattr(pl, f"read_{form}")(path).with_columns(model=rules)
        getattr(table.with_columns(prediction=prediction), f"write_{form}")(folder / "peer")

    return job


def from_shell(name, n, options, peer, code, target=None, title=""):
    ours = partial(command, n=n, name=name, options=options)
    peers = {peer: partial(script, n=n, code=code)}
    return Case(f"bestwhere {name}{title}, {n:,} rows, from the shell", ours, peers, target)


COMPARE = f"--actual y --models {','.join(MODELS)} --features {','.join(FEATURES)}"
FIT = f"--column y --families {','.join(FAMILIES)}"
ARCH_SCRIPT = "a script for arch's set"
CASES = [
    Case("bestwhere --help", lambda folder: process(folder, "-m", "bestwhere", "--help"), {}),
    from_shell("compare", 2000, COMPARE, ARCH_SCRIPT, ARCH, target=2),
    *(from_shell("compare", n, COMPARE, ARCH_SCRIPT, ARCH) for n in (100_000, 1_000_000)),
    *(
        from_shell("compare", n, f"{COMPARE} {more}", Baseline(ARCH_SCRIPT), ARCH, title=title)
        for title, more in [(" --report", "--report page.html"), (" blend", "--strategy blend")]
        for n in (10_000, 100_000)
    ),
    *(
        from_shell(name, n, options, "a script for SciPy's fits", code)
        for name, options, code in [
            ("fit", FIT, SCIPY),
            ("splice", f"{FIT} --cuts 300", SCIPY_SPLICE),
        ]
        for n in (2000, 100_000, 1_000_000)
    ),
    *(
        Case(
            f"bestwhere apply, {title} to {title}, {n:,} rows",
            partial(apply, n=n, form=form),
            {Baseline("Polars evaluating the same rules"): partial(polars_rules, n=n, form=form)},
            target,
        )
        for title, form, n, target in [
            ("CSV", "csv", 1000, None),
            ("CSV", "csv", 1_000_000, 0.5),
            ("Parquet", "parquet", 1_000_000, 0.5),
            ("Parquet", "parquet", 10_000_000, 0.5),
        ]
    ),
]
