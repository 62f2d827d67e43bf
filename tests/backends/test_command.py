"""Another profiler's command: Valgrind's exp-bbv, and scripts that write given files."""

import shlex

import pytest
from phasepoint.formats.blocks import read_notes
from phasepoint.formats.markers import read_markers
from phasepoint.formats.regions import read_regions
from phasepoint.formats.sections import validated
from phasepoint.formats.streams import read_npz
from phasepoint.host.toolchain import read_tool
from phasepoint.pipeline.plan import declared_markers
from phasepoint.pipeline.settings import Settings
from phasepoint.pipeline.workloads import Workloads
from phasepoint.support.errors import InputError


def writes(script):
    """A profiler that runs `script` in its output folder."""
    return shlex.join(["sh", "-c", f'cd "$0" && {script}', "{output}"])


@pytest.fixture
def imported(stages, in_process):
    def run(command, status=0, **files):
        options = {"command": command, "interval": 1000, **files}
        flags = [f"--option={key}={value}" for key, value in options.items()]
        stages.record("profile", ["true"], ["command"], *flags)
        folders = ("--profile", stages.folder / "profile", "--output", stages.folder)
        return in_process("aggregate", *folders, status=status).stderr

    return run


def test_exp_bbv_goes_through_the_pipeline(built, snakemake, compile_with, tmp_path):
    receipt = built("native/valgrind")[0].parents[1] / "tools/valgrind.json"
    command = [str(read_tool(receipt).find("bin/valgrind")), "--tool=exp-bbv"]
    command += ["--interval-size={interval}", "--bb-out-file={output}/bb.out"]
    workload = {
        "command": [str(compile_with("gcc", "regions.c", "-fopenmp"))],
        "threads": 1,
        "interval": 20_000,
        "cpu_profiler": "command",
        "profiler": {"command": command, "cpu": "bb.*"},
    }
    config = {"workloads": {"w": workload}, "select": {"regions": 3}}
    snakemake(tmp_path, "results/w/regions.csv", config=config)

    results = tmp_path / "results/w"
    lines = (results / "profile/files/bb.out").read_text().splitlines()
    totals = [
        sum(int(pair.rpartition(":")[2]) for pair in line.split())
        for line in lines
        if line.startswith("T")
    ]
    (stream,) = read_npz(results / "vectors.npz")
    assert len(totals) > 10
    assert (stream.name, stream.instructions().tolist()) == ("cpu", totals)
    assert read_notes(results / "profile.json").interval == 20_000
    assert 1 <= len(read_regions(results / "regions.csv")) <= 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cpu_profiler": "command"}, "Give both or neither"),
        ({"profiler": {"command": "x", "cpu": "bb"}}, "Give both or neither"),
        ({"profiler": {"command": "x"}}, "for cpu, gpu or both"),
        ({"profiler": {"command": "x", "cpu": "{output}/bb"}}, "inside the folder"),
        ({"profiler": {"command": "x", "cpu": "../bb"}}, "inside the folder"),
    ],
)
def test_an_incomplete_profiler_setting_is_explained(settings, message):
    config = {"workloads": {"w": {"command": "true", **settings}}}
    with pytest.raises(InputError, match=message):
        declared_markers(Workloads(validated(Settings, config))["w"])


def test_cpu_and_gpu_files_become_two_streams_with_xpupoint_markers(imported, tmp_path):
    (tmp_path / "host.bb").write_text(
        "# Slice ending at kernel: gemm call: 1\nT:1:5 \n"
        "# Slice ending at kernel: SYS_exit call: 1\nT:2:7 \n"
    )
    (tmp_path / "device.bb").write_text("T:1:90 \nT:3:10 \n")
    imported(writes(f"cp {tmp_path}/*.bb ."), cpu="host.bb", gpu="dev*")
    streams = read_npz(tmp_path / "vectors.npz")
    assert {s.name: s.instructions().tolist() for s in streams} == {"cpu": [5, 7], "gpu": [90, 10]}
    assert read_markers(tmp_path / "markers.txt") == ["gemm", "EXIT"]
    # This profiler was not told where to cut.
    assert read_notes(tmp_path / "profile.json").interval is None


@pytest.mark.parametrize(
    ("script", "files", "message"),
    [
        ("true", {"cpu": "bb"}, "The profiler wrote nothing"),
        ("gzip < /dev/null > bb.gz", {"cpu": "bb.gz"}, "it has no intervals"),
        ("touch bb bb.2", {"cpu": "bb*"}, "matches 2. The profiler wrote bb, bb.2."),
        (
            "echo T:1:1 | tee a b >> b2; cat b2 >> b",
            {"cpu": "a", "gpu": "b"},
            "a has 1 and b has 2",
        ),
    ],
)
def test_a_profiler_that_exits_0_without_a_profile_is_an_error(
    imported, tmp_path, script, files, message
):
    assert message in imported(writes(script), status=2, **files)
    assert not (tmp_path / "vectors.npz").exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (writes("sleep 60"), "was stopped"),
        ("no-such-profiler", "no-such-profiler"),
        ("'", "quotes"),
    ],
)
def test_a_profiler_that_hangs_or_cannot_start_is_an_error(stages, command, message):
    flags = [f"--option=command={command}", "--option=interval=1000", "--option=cpu=bb"]
    done = stages.record("profile", ["true"], ["command"], *flags, "--timeout=0.5", status=2)
    assert message in done.stderr
    assert not (stages.folder / "profile").exists()
