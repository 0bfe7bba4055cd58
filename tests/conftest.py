"""Settings for every test."""

import gc
import os
import signal

from hypothesis import HealthCheck, settings

# The tests already run one process per core. This must be set before NumPy loads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")

# A run started in the background inherits an ignored SIGINT, which the interrupt tests need.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """Exempt the imported modules from garbage collection, which would take a tenth of the time."""
    gc.freeze()
