"""`phasepoint run` and the config, as a new user meets them."""

import html
import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from phasepoint.formats.workload import read_private
from phasepoint.support.files import write_text

QUICK = ["--runs", 1, "--pilots", 0, "--regions", 5]
ASCII_LOCALE = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.fixture
def run(phasepoint, tools_config, tmp_path):
    def run_(name, *words, **options):
        return phasepoint(
            "run", name, "--configfile", tools_config, *words, cwd=tmp_path, **options
        )

    return run_


def summary_of(folder, name):
    return json.loads((folder / "results" / name / "summary.json").read_text())


def test_marks_are_found_and_names_and_arguments_stay_text(run, compile_program, tmp_path):
    name, folder = "=1+1 a; b <script> <B> é", "=1+1 a; b (script) <B> é"
    marks = ["begin", *["=1+1", "$(touch oops) {x}", "", "<script>"] * 12, "end", "größe.dat"]
    (tmp_path / "größe.dat").write_text("small")
    done = run(name, *QUICK, "--", compile_program("counted.c"), "marks", *marks, env=ASCII_LOCALE)
    assert done.stdout == f"results/{folder}/report.html\n"
    summary = summary_of(tmp_path, folder)
    assert (summary["workload"], summary["window"]) == (name, [1, len(marks) - 2])
    page = (tmp_path / done.stdout.strip()).read_text()
    assert html.escape(name) in page and "<script" not in page
    assert not list(tmp_path.rglob("oops"))

    # The command is remembered, and a file that it names is not changed unnoticed.
    (tmp_path / "größe.dat").write_text("large")
    assert "größe.dat changed" in run(name, "--snakemake=--dry-run").stderr


def test_a_pipe_reaches_the_program_and_secrets_reach_no_other_file(run, compile_program, tmp_path):
    script = 'read -r n; echo "$API $1"; exec "$0" long "$n"'
    words = ["--env=API=not-a-real-value", "--interval=100000", "--target=profile", "--", "sh"]
    words += ["-c", script, compile_program("counted.c"), "--password=not-a-real-password"]
    assert "stored in results/mine" in run("mine", *words, input="3\n").stderr
    assert (tmp_path / "results/mine/logs/profile.output").read_text().startswith("*** --pass")
    holders = [p for p in tmp_path.rglob("*") if p.is_file() and b"not-a-real" in p.read_bytes()]
    assert holders == [tmp_path / "results/mine/workload.private.json"]
    said = run("mine", "--snakemake=--dry-run", *words, input="4\n").stderr
    assert "standard input changed" in said


@pytest.mark.parametrize("target", ["mine/report.html", "machine/report.html"])
def test_a_folder_that_is_not_ours_is_left_alone(snakemake, tmp_path, target):
    theirs = tmp_path / "results" / target
    theirs.parent.mkdir(parents=True)
    theirs.write_text("my own")
    config = {"workloads": {"mine": {"command": "true"}}}
    done = snakemake(tmp_path, f"results/{target}", "--force", config=config, status=2)
    assert "did not make" in done.stderr
    assert list(theirs.parent.iterdir()) == [theirs] and theirs.read_text() == "my own"


@pytest.mark.parametrize(
    ("start", "number"),
    [("phasepoint", signal.SIGKILL), ("snakemake", signal.SIGTERM)],
)
def test_the_program_ends_with_the_pipeline(tools_config, root, tmp_path, start, number):
    command = ["sh", "-c", "echo $$ > results/pid; exec sleep 600"]
    (tmp_path / "mine.yaml").write_text(json.dumps({"workloads": {"mine": {"command": command}}}))
    words = {
        "phasepoint": ["run", "mine", "--configfile", tools_config, "--", *command],
        "snakemake": [f"-s{root}/Snakefile", "--configfile", tools_config, "mine.yaml"],
    }[start]
    pid = tmp_path / "results/pid"
    with subprocess.Popen([sys.executable, "-m", start, *words], cwd=tmp_path) as pipeline:
        while not (pid.exists() and pid.read_text()):
            assert pipeline.poll() is None
            time.sleep(0.1)
        program = psutil.Process(int(pid.read_text()))
        pipeline.send_signal(number)
        _, alive = psutil.wait_procs([program], timeout=20)
        assert not alive or program.status() == psutil.STATUS_ZOMBIE
    remembered = read_private(tmp_path / "results/mine/workload.json").get("remembered", {})
    assert remembered.get("command") == (command if start == "phasepoint" else None)


def test_a_program_with_no_markers_gets_intervals_and_the_reason(run, tmp_path):
    run("plain", *QUICK, "--", "awk", "BEGIN { for (i = 0; i < 300000; i++) s += i }")
    assert summary_of(tmp_path, "plain")["metrics"] == {}
    assert "were not timed" in (tmp_path / "results/plain/report.html").read_text()
    said = run("plain", "--target", "export/simpoint")
    assert "profile reuse" in said.stderr and "not measured" not in said.stdout + said.stderr
    assert (tmp_path / "results/plain/export/simpoint/regions.weights").read_text()


def test_a_failing_program_gives_one_message(run):
    said = run("broken", "--", "sh", "-c", "echo bad mesh; exit 7", status=2).stderr
    assert said.count("error: ") == 1 and "status 7" in said and "bad mesh" in said


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["mine", "--", "./absent"], "./absent"),
        (["machine", "--", "true"], "cannot be named"),
        (["mine", "true"], "Put -- before"),
        (["mine", "--target=export/gem5", "--", "true"], "lists the targets"),
        (["mine", "--target=estimate.json", "--interval=9000", "--", "true"], "has no times"),
        (["gromax"], "gromacs"),
    ],
)
def test_a_mistake_is_named(run, words, cause):
    assert cause in run(*words, status=2).stderr


def test_python_marks_cut_slices_and_are_harmless_elsewhere(stages):
    script = "import phasepoint as p; p.begin(); p.mark('step'); p.end()"
    write_text(stages.folder / "markers.txt", "mark:begin\nmark:step\nmark:end\nEXIT\n")
    # --baseline also runs it with nothing attached.
    assert len(stages.time([sys.executable, "-c", script], ["markers"], "--baseline")) == 4


def test_doctor_gives_each_back_end_a_state_and_each_missing_one_a_fix(phasepoint, tmp_path):
    (tmp_path / "config.yaml").write_text("tools: {valgrind: /no/such/folder}")
    lines = phasepoint("doctor", cwd=tmp_path).stdout.splitlines()
    states = {line.split()[0]: line.split()[1] for line in lines[1:] if line[0] != " "}
    assert (states["openmp"], states["valgrind"], states["pin"]) == ("ready", "missing", "missing")
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        assert " missing " not in line or "Fix: " in following
