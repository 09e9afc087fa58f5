from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest

import bestwhere as bw

AWKWARD = ["<b>x</b>", "O'Brien", "$a$", "[red]", "=1+1", "_x", "$\\frac$", "модель"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def awkward():
    return AWKWARD


@pytest.fixture(scope="session")
def table():
    """Model "$a$" is best where size > 1 in the city "<i>N</i>", and "_x" elsewhere."""
    rng, n = np.random.default_rng(0), 3000
    size, city = rng.integers(0, 200, n) / 100, rng.choice(["<i>N</i>", "$s$", "W"], n)
    losses = {name: rng.uniform(3, 4, n) for name in AWKWARD}
    losses["_x"] -= 1
    losses["$a$"] -= 2 * ((size > 1) & (city == "<i>N</i>"))
    day = np.datetime64("2020-01-01") + rng.integers(0, 400, n)
    features = {"$size$": size, "city": city, "day": day, "w": rng.uniform(0, 2, n)}
    return pl.DataFrame(losses | features)


@pytest.fixture(scope="session")
def comparison(table):
    features = ["$size$", "city", "day"]
    return bw.compare(table, models=AWKWARD, features=features, higher_is_better=False)


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text.append(data)


@pytest.fixture(scope="session")
def parse():
    return Parsed
