"""What `phasepoint run` makes of Snakemake: steps, retries and an orderly end."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from phasepoint.pipeline import snakemake
from phasepoint.support.errors import InputError

# A stand-in for our Snakefile, whose one step runs ./step.sh.
ONE_STEP = """
rule first_step:
    output: "{run}.out"
    log: "{run}.log"
    resources: attempt=lambda wildcards, attempt: attempt
    shell: "echo {resources.attempt} >> attempts; touch {output}; sh step.sh 2>&1 | tee {log}"
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(snakemake, "SNAKEFILE", "Snakefile")
    Path("Snakefile").write_text(ONE_STEP)
    Path("config.yaml").write_text("{}")

    def run_(script):
        Path("step.sh").write_text(script)
        return snakemake.run_snakemake(Path("pilot1.out"), [Path("config.yaml")], ["-c1"], tries=3)

    return run_


def test_a_killed_step_is_tried_again_and_its_progress_shown(run, capfd):
    assert run("echo 50% done; grep -q 2 attempts || kill -KILL $$") == 0
    assert Path("attempts").read_text().split() == ["1", "2"]
    assert capfd.readouterr().err.endswith("[1/1] first step pilot1\n50% done\n")


def test_a_users_mistake_is_told_once_and_not_tried_again(run, capfd):
    with pytest.raises(InputError, match=r"^bad\nmesh$"):
        run("echo error: bad; echo mesh; exit 2")
    assert Path("attempts").read_text() == "1\n"
    assert capfd.readouterr().err == "[1/1] first step pilot1\n"


def test_sigterm_ends_snakemake_and_the_program_and_leaves_no_output(tools_config, tmp_path):
    words = ["run", "mine", f"--configfile={tools_config}", "--", "sh", "-c"]
    pipeline = psutil.Popen(
        [sys.executable, "-m", "phasepoint", *words, "touch started; sleep 600"],
        cwd=tmp_path,
        # As a shell starts a command in the background.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),
    )
    while not (tmp_path / "started").exists():
        assert pipeline.poll() is None
        time.sleep(0.05)
    started = pipeline.children(recursive=True)
    pipeline.terminate()
    assert pipeline.wait(60) == 128 + signal.SIGTERM
    _, left = psutil.wait_procs(started, timeout=5)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in left)
    assert not (tmp_path / "results/mine/survey.json").exists()
    (log,) = tmp_path.glob(".snakemake/log/*")
    assert "Terminating processes on user request" in log.read_text()


def test_the_main_job_imports_no_companion(root, tmp_path):
    plan = ["-m", "snakemake", "--dry-run", "results/gromacs/report.html", f"-s{root}/Snakefile"]
    steps = (
        "import importlib, phasepoint.commands as c\n"
        "for name, command in c.COMMANDS.items():\n"
        "    if name != 'schema' and not command.module.startswith('companions'):\n"
        "        importlib.import_module('phasepoint.' + command.module)"
    )
    for words in (plan, ["-c", steps]):
        done = subprocess.run(
            [sys.executable, "-v", *words], cwd=tmp_path, capture_output=True, text=True, check=True
        )
        assert "import 'phasepoint.pipeline" in done.stderr
        assert "import 'phasepoint.companions" not in done.stderr
