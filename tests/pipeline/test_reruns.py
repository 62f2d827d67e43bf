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
KILLED_IN = ["profile", "aggregate", "time", "match", "select", "score", "report_workload"]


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
        self.said = done.stdout + done.stderr
        return set(re.findall(r"(?:rule|checkpoint) (\w+):", done.stdout + done.stderr))

    def measurements(self):
        return {path: path.read_bytes() for path in self.folder.glob("results/**/run.json")}

    def kill_in(self, rule, whole_group):
        """False if the rule had finished already."""
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        with self.run(TARGET, "--cores=1", wait=False, start_new_session=True, **streams) as run:
            started = any(
                line.endswith((f"rule {rule}:\n", f"checkpoint {rule}:\n")) for line in run.stderr
            )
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
    try:
        yield
    finally:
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


def test_a_touched_program_repeats_nothing(project):
    (project.folder / "phases").touch()
    assert project.would_run() == set()


def test_a_time_out_repeats_nothing(project):
    assert project.would_run(workloads={"mine": {**project.workload, "timeout": 77}}) == set()


def test_a_changed_program_or_environment_is_measured_again_and_named(project):
    with edited(project.folder / "phases"):
        assert "profile" in project.would_run() and "phases changed" in project.said
    changed = {**project.workload, "environment": {"MESH": "fine"}}
    assert "profile" in project.would_run(workloads={"mine": changed})
    assert "MESH changed" in project.said


def test_one_more_run_is_the_only_one_made(project):
    would = project.would_run(timing=project.config["timing"] | {"runs": 2})
    assert would == {"time", "match", "extrapolate", "score", "report_workload"}
    assert re.search(r"^time +1$", project.said, re.MULTILINE)


def test_a_back_ends_revision_repeats_only_what_it_measured(project):
    for name, repeated in [("cupti", set()), ("dispatch", {"time"})]:
        source = project.package / f"backends/{name}/__init__.py"
        with edited(source):
            source.write_text(
                source.read_text().replace("    name =", "    revision = 9\n    name =")
            )
            assert project.would_run() & {"profile", "time"} == repeated


def test_a_copy_without_snakemakes_records_takes_new_settings_and_measures_nothing(
    project, tmp_path
):
    copy = Project(project.snakemake, tmp_path / "copy", project.program)
    copy.package = project.package
    shutil.copytree(project.folder / "results", copy.folder / "results", copy_function=shutil.copy)
    shutil.copy(project.program, copy.folder)
    copy.workload["command"][0] = str(copy.folder / "phases")
    before = copy.measurements()
    copy.run("results/mine/regions.csv", config={"select": {"regions": 4}})
    assert len(pd.read_csv(copy.folder / "results/mine/regions.csv")) == 4
    assert copy.measurements() == before

    # A new command is not ignored, and its failure costs no profile.
    copy.workload["command"] = ["false"]
    copy.run("results/mine/regions.csv", status=1)
    assert copy.measurements() == before


def test_timing_can_stop_at_the_last_region_and_regions_export(project):
    project.run("results/mine/early/estimate.json", "results/mine/export/sniper")
    results = project.folder / "results/mine"
    last = pd.read_csv(results / "regions.csv")["last_slice"].max()
    assert pd.read_csv(results / "early/run.csv")["slice"].max() == last
    assert json.loads((results / "early/estimate.json").read_text())["estimate"] > 0
    assert "run-sniper" in (results / "export/sniper/regions.sh").read_text()
