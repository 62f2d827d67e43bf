"""What a kill or a change repeats. The package is a copy, so that tests can edit its sources."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager

import pandas as pd
import psutil
import pytest

TARGET = "results/mine/report.html"
AFTER_SELECTION = {"select", "compare", "extrapolate", "score", "report_workload"}
KILLED_IN = ["time", "profile", "aggregate", "match", "select", "score", "report_workload"]


class Project:
    def __init__(self, snakemake, folder, program):
        self.snakemake, self.folder, self.program = snakemake, folder, program
        self.package = folder / "source/scripts/phasepoint"
        self.workload = {"command": [str(program), 100], "markers": "openmp", "threads": 2}
        self.config = {
            "workloads": {"mine": self.workload},
            "select": {"regions": 10},
            "timing": {"pilots": 1, "runs": 1, "baselines": 0},
        }

    def run(self, *words, config=None, **options):
        environment = {**os.environ, "PYTHONPATH": str(self.package.parent)}
        config = {**self.config, **(config or {})}
        return self.snakemake(self.folder, *words, config=config, env=environment, **options)

    def would_run(self, **config):
        done = self.run(TARGET, "--dry-run", config=config)
        return set(re.findall(r"rule (\w+):", done.stdout + done.stderr))

    def kill_in(self, rule, whole_group):
        """False if the rule had finished already."""
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        with self.run(TARGET, "--cores=1", wait=False, start_new_session=True, **streams) as run:
            started = any(line.endswith(f"rule {rule}:\n") for line in run.stderr)
            time.sleep(0.3)
            (os.killpg if whole_group else os.kill)(run.pid, signal.SIGKILL)
        return started


@pytest.fixture(scope="module")
def project(snakemake, built, root, compile_program, tmp_path_factory):
    """Built in spite of a SIGKILL in each stage: of Snakemake alone, and of it with its jobs."""
    built("native/openmp", "native/valgrind", "machine/steady")
    folder = tmp_path_factory.mktemp("reruns")
    shutil.copytree(root / "scripts", folder / "source/scripts")
    for name in ("benchmarks", "config.yaml", "native", "workflow"):
        (folder / "source" / name).symlink_to(root / name)
    project = Project(
        snakemake, folder, shutil.copy(compile_program("phases.c", "-fopenmp"), folder)
    )
    project.killed = [r for n, r in enumerate(KILLED_IN) if project.kill_in(r, whole_group=n % 2)]
    project.run(TARGET)
    return project


@contextmanager
def edited(path):
    content, before = path.read_bytes(), path.stat()
    path.write_bytes(content + b"\n")
    yield
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_the_same_command_resumes_after_kills_and_ends_correctly(project):
    assert {"time", "aggregate", "select", "report_workload"} <= set(project.killed)
    summary = json.loads((project.folder / "results/mine/summary.json").read_text())
    assert summary["slices"] == 1 + 2 * 100 + 10 + 1
    assert project.would_run() == set()
    assert not list(project.folder.glob("results/**/.partial-*"))
    commands = (process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"]))
    assert not any(project.program in command for command in commands)


def test_a_selection_setting_repeats_selection_and_what_follows(project):
    assert project.would_run(select={"regions": 12}) == AFTER_SELECTION


def test_a_selection_source_repeats_selection_and_what_follows(project):
    with edited(project.package / "select/stratified.py"):
        assert project.would_run() == AFTER_SELECTION


def test_a_template_repeats_only_the_report(project):
    with edited(project.package / "report/templates/report.html"):
        assert project.would_run() == {"report_workload"}


def test_a_time_out_repeats_nothing(project):
    assert project.would_run(workloads={"mine": {**project.workload, "timeout": 77}}) == set()


def test_a_changed_program_or_environment_makes_everything_stale(project):
    with edited(project.folder / "phases"):
        assert {"profile", "time"} <= project.would_run()
    changed = {**project.workload, "environment": {"MESH": "fine"}}
    assert {"profile", "time"} <= project.would_run(workloads={"mine": changed})


def test_timing_can_stop_at_the_last_region_and_regions_export(project):
    project.run("results/mine/early/estimate.json", "results/mine/export/sniper")
    results = project.folder / "results/mine"
    last = pd.read_csv(results / "regions.csv")["last_slice"].max()
    assert pd.read_csv(results / "early/run.csv")["slice"].max() == last
    assert json.loads((results / "early/estimate.json").read_text())["estimate"] > 0
    assert "run-sniper" in (results / "export/sniper/regions.sh").read_text()
