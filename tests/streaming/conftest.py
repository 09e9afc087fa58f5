from itertools import pairwise

import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def backtest():
    """Model a is best where x > 0, b elsewhere, and c in Oslo."""
    rng, n = np.random.default_rng(1), 24_000
    x, y = rng.normal(size=(2, n))
    city = rng.choice(["Bern", "Lima", "Oslo", "Pune"], n)
    return pl.DataFrame(
        {
            "day": np.arange(n) // 100,
            "store": rng.integers(60, size=n),
            "city": city,
            "x": x,
            "w": rng.exponential(size=n) * (rng.random(n) > 0.1),
            "y": y,
            "a": y + rng.normal(size=n) * np.where(x > 0, 1, 1.6),
            "b": y + rng.normal(size=n) * np.where(x > 0, 1.6, 1),
            "c": y + rng.normal(size=n) * np.where(city == "Oslo", 0.5, 2),
        }
    )


@pytest.fixture(scope="session")
def write_parts(tmp_path_factory):
    def write(table, cuts=(5000, 5001, 13_000), **options):
        folder = tmp_path_factory.mktemp("parts")
        for number, (start, stop) in enumerate(pairwise([0, *cuts, table.height])):
            table[start:stop].write_parquet(folder / f"part-{number}.parquet", **options)
        return folder

    return write


@pytest.fixture(scope="session")
def folder(backtest, write_parts):
    return write_parts(backtest, row_group_size=1500)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    """So that a table of this size is cut as a large one would be."""
    monkeypatch.setattr("bestwhere.tables.streams._MOST_CHUNK_ROWS", 2048)
    monkeypatch.setattr("bestwhere.tables.streams._CHUNKS_IN_PIECE", 2)


@pytest.fixture(scope="session")
def assert_same():
    """Equal but for the rounding of sums that were added in another order."""

    def check(found, expected):
        if hasattr(found, "to_dict"):
            found, expected = found.to_dict(), expected.to_dict()
        if isinstance(expected, dict):
            assert list(found) == list(expected)
            found, expected = list(found.values()), list(expected.values())
        if isinstance(expected, list):
            for own, other in zip(found, expected, strict=True):
                check(own, other)
        elif isinstance(expected, float):
            assert found == pytest.approx(expected, rel=1e-6, abs=1e-9)
        else:
            assert found == expected

    return check
