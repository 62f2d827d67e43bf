import contextlib
import fcntl
import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from phasepoint.cli import main
from phasepoint.formats.blocks import read_blocks
from phasepoint.formats.markers import read_markers
from phasepoint.formats.streams import read_npz
from phasepoint.formats.workload import Workload, write_workload
from phasepoint.host.gpus import visible_gpus
from phasepoint.host.toolchain import read_tool
from phasepoint.pipeline.plan import survey_backends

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


@pytest.fixture
def in_process(capfd, tmp_path):
    """As `phasepoint`, in `tmp_path`, without the time that a new Python spends on imports."""

    def run(*words, status=0):
        capfd.readouterr()
        with contextlib.chdir(tmp_path):
            done = subprocess.CompletedProcess(words, main(list(map(str, words))))
        done.stdout, done.stderr = capfd.readouterr()
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


def run_snakemake(folder, words, configs, status=0, wait=True, **options):
    command = [sys.executable, "-m", "snakemake", *map(str, words), "-s", ROOT / "Snakefile"]
    command += ["--configfile", *configs]
    if not wait:
        return subprocess.Popen(command, cwd=folder, **options)
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@pytest.fixture(scope="session")
def shared_tools(tmp_path_factory):
    """On a machine without network, PHASEPOINT_TEST_CONFIG names a config with `tools`."""
    config = {"tools_dir": str(ROOT / ".phasepoint")}
    if own := os.environ.get("PHASEPOINT_TEST_CONFIG"):
        config |= yaml.safe_load(Path(own).read_text())
    path = tmp_path_factory.mktemp("config") / "tools.yaml"
    path.write_text(yaml.safe_dump(config))
    return path


@pytest.fixture(scope="session")
def built(shared_tools, tmp_path_factory):
    """The paths of things in the tools' folder, such as native/valgrind, built if need be."""
    tools_dir = Path(yaml.safe_load(shared_tools.read_text())["tools_dir"])
    session = tmp_path_factory.getbasetemp()
    # The workers of pytest-xdist build one at a time, and tell each other what is ready.
    ready = (session.parent if "PYTEST_XDIST_WORKER" in os.environ else session) / "ready.txt"
    ready.touch()
    environment = dict(os.environ)

    def missing(names):
        return [tools_dir / name for name in names if name not in ready.read_text().split()]

    def build(*names):
        if missing(names):
            tools_dir.mkdir(parents=True, exist_ok=True)
            with (tools_dir / "tests.lock").open("w") as lock, ready.open("a") as record:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if targets := missing(names):
                    folder = tmp_path_factory.mktemp("build")
                    run_snakemake(folder, targets, [shared_tools], env=environment)
                    print(*names, file=record)
        return [tools_dir / name for name in names]

    return build


@pytest.fixture(scope="session")
def tools_config(shared_tools, built):
    """A config file that shares the checkout's tools, so that tests install and compile them once.

    What most pipelines need is built first, or two of them would build it at the same time.
    """
    backends = [*survey_backends(len(visible_gpus())), "valgrind", "command", "files"]
    built("tools/compiler.json", "machine/steady", *(f"native/{name}" for name in backends))
    return shared_tools


@pytest.fixture(scope="session")
def snakemake(tools_config):
    """Build targets in `folder`, with `config` over the defaults."""

    def run(folder, *words, config=None, **options):
        own = folder / "own.yaml"
        own.write_text(yaml.safe_dump(config or {}))
        return run_snakemake(folder, words, [tools_config, own], **options)

    return run


@pytest.fixture(scope="session", autouse=True)
def compiler_on_path(built):
    """A machine with no compiler of its own gets the pipeline's."""
    if not shutil.which("g++"):
        folder = read_tool(*built("tools/compiler.json")).find("bin/g++").parent
        os.environ["PATH"] += f"{os.pathsep}{folder}"


@pytest.fixture(scope="session")
def compile_program(built, tmp_path_factory):
    """Compile a C file of tests/programs/ with the pipeline's own compiler."""

    @functools.cache
    def compile_(source, *flags, output=None):
        gcc = read_tool(*built("tools/compiler.json")).find("bin/gcc")
        program = tmp_path_factory.mktemp("program") / (output or Path(source).stem)
        words = [
            gcc,
            "-O2",
            "-pthread",
            f"-I{ROOT}/native/include",
            ROOT / "tests/programs" / source,
        ]
        subprocess.run([*words, "-o", program, *flags, "-ldl", "-lm"], check=True)
        return program

    return compile_


@pytest.fixture
def stages(phasepoint, in_process, built, tmp_path):
    """The recording stages by hand, which is far quicker than through Snakemake."""

    class Stages:
        folder = tmp_path

        def record(self, step, command, backends, *flags, output=None, env=None, **options):
            variables = {"OMP_NUM_THREADS": "2", **(env or {})}
            workload = Workload([str(word) for word in command], [], variables, str(tmp_path), {})
            write_workload(tmp_path / "workload.json", workload)
            if step == "time":
                flags += ("--steady", *built("machine/steady"))
            return phasepoint(
                step,
                *("--workload", tmp_path / "workload.json", "--program-log", tmp_path / "log"),
                *("--backends", *built(*(f"native/{name}" for name in backends))),
                *("--output", tmp_path / (output or step), *flags),
                **options,
            )

        def profile(self, command, backends, *flags, **options):
            """Returns the markers, and a table with a row for each block in each slice."""
            self.record("profile", command, backends, *flags, **options)
            self.said = in_process(
                "aggregate", "--profile", tmp_path / "profile", "--output", tmp_path
            ).stderr
            return read_profile(tmp_path)

        def time(self, command, backends, *flags, status=0, **options):
            """Returns the slices' times, or what `match` said if it is to fail."""
            self.record("time", command, backends, *flags, **options)
            done = in_process(
                *("match", "--timing", tmp_path / "time", "--markers", tmp_path / "markers.txt"),
                *("--output", tmp_path / "times.csv", "--profile", tmp_path / "profile"),
                status=status,
            )
            return done.stderr if status else pd.read_csv(tmp_path / "times.csv")

    return Stages()


def read_profile(folder):
    blocks = read_blocks(folder / "blocks.csv.gz")
    tables = []
    for stream in read_npz(folder / "vectors.npz"):
        entries = stream.counts.tocoo()
        table = pd.DataFrame({"slice": entries.row, "column": entries.col, "count": entries.data})
        tables.append(table.merge(blocks[blocks["stream"] == stream.name], on="column"))
    return read_markers(folder / "markers.txt"), pd.concat(tables, ignore_index=True)


@pytest.fixture(scope="session")
def load_profile():
    return read_profile
