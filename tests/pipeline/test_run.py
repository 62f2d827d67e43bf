"""`phasepoint run` and the config, as a new user meets them."""

import json
import sys

import pytest
import yaml
from phasepoint.core.errors import InputError
from phasepoint.core.files import write_text
from phasepoint.pipeline.settings import check_config
from phasepoint.pipeline.workloads import Workloads

QUICK = ["--runs", 1, "--pilots", 0, "--regions", 5]


@pytest.fixture
def run(phasepoint, tools_config, tmp_path):
    def run_(name, *words, status=0):
        flags = ["--configfile", tools_config]
        return phasepoint("run", name, *flags, *words, cwd=tmp_path, status=status)

    return run_


def summary_of(folder, name):
    return json.loads((folder / "results" / name / "summary.json").read_text())


def test_marks_are_found_and_names_and_arguments_stay_text(run, compile_program, tmp_path):
    name = "a; b <Script> é"
    marks = ["begin", *["=1+1", "$(touch oops) {x}", ""] * 12, "end"]
    done = run(name, *QUICK, "--", compile_program("counted.c"), "marks", *marks)
    assert done.stdout == f"results/{name}/report.html\n"
    assert summary_of(tmp_path, name)["window"] == [1, len(marks) - 1]
    assert "<script" not in (tmp_path / done.stdout.strip()).read_text().lower()
    assert not list(tmp_path.rglob("oops"))
    # The command is remembered.
    assert "[1/" not in run(name).stderr


def test_a_program_with_no_markers_gets_intervals_and_the_reason(run, tmp_path):
    run("plain", *QUICK, "--", "awk", "BEGIN { for (i = 0; i < 300000; i++) s += i }")
    assert summary_of(tmp_path, "plain")["metrics"] == {}
    assert "were not timed" in (tmp_path / "results/plain/report.html").read_text()
    run("plain", "--target", "export/simpoint")
    assert (tmp_path / "results/plain/export/simpoint/regions.weights").read_text()


def test_a_failing_program_gives_one_message(run):
    said = run("broken", "--", "sh", "-c", "echo bad mesh; exit 7", status=2).stderr
    assert said.count("error: ") == 1 and "status 7" in said and "bad mesh" in said


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["mine", "--", "./absent"], "./absent"),
        (["machine", "--", "true"], "cannot be named"),
        (["<results>", "--", "true"], "no way to quote"),
        (["gromax"], "gromacs"),
    ],
)
def test_a_mistake_is_named(run, words, cause):
    assert cause in run(*words, status=2).stderr


@pytest.mark.parametrize(
    ("config", "advice"),
    [
        ({"select": {"region": 5}}, "select.region is not a setting. Did you mean regions?"),
        ({"workloads": {"w": {"comand": "x"}}}, "Did you mean command?"),
        ({"workloads": {"w": {"command": "x", "interval": "1e7"}}}, "write it in digits"),
    ],
)
def test_a_wrong_setting_says_what_to_write(root, config, advice):
    with pytest.raises(InputError, match=advice):
        check_config(config, root / "workflow/schemas/config.schema.yaml")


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


def test_adjusting_a_benchmark_keeps_its_other_settings(root):
    config = yaml.safe_load((root / "config.yaml").read_text())
    config["workloads"] = {"gromacs-short": {"timing": {"runs": 9}}}
    assert Workloads(config)["gromacs-short"].timing == {"pilots": 1, "runs": 9, "baselines": 1}


def test_a_choice_may_be_in_any_letter_case(root):
    config = {"workloads": {"w": {"command": "X", "markers": "OpenMP"}}}
    check_config(config, root / "workflow/schemas/config.schema.yaml")
    assert config == {"workloads": {"w": {"command": "X", "markers": "openmp"}}}
