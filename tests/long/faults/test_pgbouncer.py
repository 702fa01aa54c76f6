import subprocess
import sys
from pathlib import Path

import pytest

FEATURES = (
    "api",
    "blocks",
    "correlation",
    "families",
    "flow",
    "operating",
    "retention",
    "schedules",
    "steps",
)


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("feature", FEATURES)
def test_the_tests_of_each_feature_pass_through_pgbouncer(feature):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.long.faults.bounced", f"tests/{feature}"]

    run = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)

    assert run.returncode == 0, run.stdout[-5000:]
