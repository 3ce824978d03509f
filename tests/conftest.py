import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Tests run side by side, so a threaded BLAS would only crowd them.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "quick",
    max_examples=30,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def text8():
    """The real corpus, or a prefix of it, where there is one."""
    path = Path(os.environ.get("REACHBACK_TEXT8", Path(__file__).parent.parent / "data/text8"))
    if not path.is_file():
        pytest.skip("text8 is not at hand: put it in data/text8, or set REACHBACK_TEXT8")
    return path
