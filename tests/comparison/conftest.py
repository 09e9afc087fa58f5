import numpy as np
import pytest

import bestwhere as bw
from benchmarks.planted import World


@pytest.fixture(scope="session")
def world():
    return World(contrast=2.0)


@pytest.fixture(scope="session")
def table(world):
    return world.draw(3000, np.random.default_rng(0))


@pytest.fixture(scope="session")
def comparison(world, table):
    return bw.compare(table, **world.options)
