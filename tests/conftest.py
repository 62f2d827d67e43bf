import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared_data():
    path = ROOT.parent / "shared" / "data"
    if not path.is_dir():
        pytest.skip("the reference data, ../shared/data, is not beside this checkout")
    return path


@pytest.fixture(scope="session")
def phasepoint():
    """Run the command as a user would, and check its exit status."""

    def run(*words, status=0, **options):
        done = subprocess.run(
            [sys.executable, "-m", "phasepoint", *map(str, words)],
            capture_output=True,
            text=True,
            **options,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run
