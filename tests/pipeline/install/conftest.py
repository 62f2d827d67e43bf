import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest


def files_of(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="session")
def wheel(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}"]
    subprocess.run(build, cwd=root, check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def installation(wheel, tmp_path_factory):
    """The wheel in an environment of its own, which borrows only its dependencies from ours."""
    prefix = tmp_path_factory.mktemp("installed") / "my envé 環境"
    venv.create(prefix, symlinks=True, with_pip=False)
    pip = [sys.executable, "-m", "pip", f"--python={prefix}/bin/python"]
    subprocess.run([*pip, "install", "--no-index", "--no-deps", wheel], check=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": prefix}))
    # Python does not read the .pth files of a folder added this way, so the checkout stays out.
    (packages / "dependencies.pth").write_text(str(Path(pytest.__file__).parent.parent))
    return prefix


@pytest.fixture(scope="session")
def installed(installation, tmp_path_factory):
    """Run the installation's `phasepoint` or `python`, and check that it stays as it was."""
    cache = tmp_path_factory.mktemp("cache")
    environment = {**os.environ, "XDG_CACHE_HOME": str(cache)}
    environment.pop("NUMBA_CACHE_DIR", None)
    before = files_of(installation)

    def run(folder, program, *words):
        command = [installation / "bin" / program, *words]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert files_of(installation) == before
        return done

    run.cache = cache
    return run
