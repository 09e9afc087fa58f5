import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")
os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public data and outside reference values."""
    folder = os.environ.get("BESTWHERE_REFERENCE_DATA")
    if folder is None:
        pytest.skip("BESTWHERE_REFERENCE_DATA is not set")
    return Path(folder)
