import os

import pytest
from hypothesis import HealthCheck, settings

# The workers already fill the cores; more threads only make them wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=15,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A missing toolchain is a named skip on a desk, and in CI every skip is a failure."""
    from rbfgen.errors import MissingTool

    report = yield
    if os.environ.get("CI"):
        if report.skipped:
            report.outcome = "failed"
            report.longrepr = f"CI allows no skip: {report.longrepr}"
    elif call.excinfo and call.excinfo.errisinstance(MissingTool):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1], f"{item.name}: {call.excinfo.value}")
    return report
