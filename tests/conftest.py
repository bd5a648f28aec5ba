import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Before NumPy loads: parallel test workers would otherwise fight over the cores.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public tables, which the repository does not include."""
    beside_checkout = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("ARD_BENCH_DATA", beside_checkout))
    if not folder.is_dir():
        pytest.skip("the public data is absent; set ARD_BENCH_DATA to its folder")
    return folder
