"""Captures by a stand-in for the tracer, which has the real one's variables and files."""

import gzip
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from phasepoint.cli import parse_arguments
from phasepoint.formats.markers import write_markers
from phasepoint.formats.outcomes import read_outcome
from phasepoint.formats.regions import Region, write_regions
from phasepoint.formats.streams import Stream, write_npz
from phasepoint.formats.vectors import read_streams
from phasepoint.formats.workload import Workload, write_workload
from phasepoint.record.recorder import Recorder
from phasepoint.simulators.accel_sim import AccelSim
from phasepoint.simulators.design import Source
from phasepoint.support.errors import InputError
from scipy.sparse import csr_array

# Each kernel reads lines of its own, which it last read ten launches before.
LAUNCHES = [f"k{number % 10} {4 * (number % 10)} 4" for number in range(100)]
MARKERS = ["mark:begin", *(launch.split()[0] for launch in LAUNCHES), "EXIT"]


def write_profile(folder, markers):
    write_markers(folder / "markers.txt", markers)
    counts = np.array([[5 * marker.startswith("k")] for marker in markers], np.uint64)
    write_npz(folder / "vectors.npz", [Stream("gpu", csr_array(counts))])


@pytest.fixture
def capture(design, tmp_path):
    def run(numbers, launches=LAUNCHES, markers=MARKERS, wrapper=(), **settings):
        """Returns the design, the slices, the captures, and the range of each traced run."""
        Path("launches").write_text("\n".join(launches))
        if markers:
            write_profile(tmp_path, markers)
        ranges = []

        def run_program(invocation):
            ranges.extend(w.split("=")[1] for w in invocation.words if "KERNEL_RANGE" in w)
            (folder := tmp_path / "a run").mkdir(exist_ok=True)
            words = [word.replace("{traces}", str(folder)) for word in invocation.words]
            subprocess.run([*words, *wrapper, "./app", "launches"], check=True)
            return folder

        given = design(tracer="tool/tracer_tool.so", **settings)
        source = Source(tmp_path, 1, marked=tmp_path)
        slices = AccelSim().profile([given], source, run_program)[1]
        captures = {number: tmp_path / f"captured/{number}" for number in numbers}
        AccelSim().capture([given], source, slices, captures, run_program)
        return given, slices, captures, ranges

    return run


@pytest.mark.parametrize("version", ["old", "new"])
def test_a_region_is_traced_from_further_back_until_its_data_are_known(capture, simulate, version):
    Path("tool/tracer_tool.so").write_text(version)
    given, slices, captures, ranges = capture([2, 50, 90])
    assert ranges == ["1-3 47-51 87-91", "19-51 59-91"]
    outcomes = [simulate(given, slices, *item)[0] for item in captures.items()]
    assert [outcome.counts["cycles"] for outcome in outcomes] == [1085, 1005, 1005]
    assert not any(outcome.doubts for outcome in outcomes)
    assert len(list(Path("captured").rglob("kernel*"))) == 3


def test_what_max_warmup_leaves_cold_is_measured(capture, simulate):
    given, slices, captures, ranges = capture([50], max_warmup=6)
    assert ranges == ["47-51", "45-51"]
    outcome = simulate(given, slices, 50, captures[50])[0]
    assert (outcome.counts["cycles"], outcome.doubts["cycles"]) == (1085, 80)
    with pytest.raises(InputError, match="only the regions were traced"):
        simulate(given, slices, None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"launches": LAUNCHES[1:]}, "Launch 47 was k6 in the profile, but the tracer has k7"),
        ({"launches": LAUNCHES[:50]}, "Launch 51 was k0 in the profile, but the tracer has none"),
        ({"wrapper": ["env", "-u", "CUDA_INJECTION64_PATH"]}, "traced no launch"),
        ({"markers": ["graph:1", *MARKERS]}, "launches a CUDA graph"),
        ({"markers": ["INTERVAL", "EXIT"]}, "needs a profile of the GPU"),
    ],
)
def test_a_run_that_the_tracer_numbers_otherwise_is_refused(capture, change, message):
    with pytest.raises(InputError, match=message):
        capture([50], **change)
    assert not Path("captured/50").exists()


def test_a_program_needs_a_tracer(design):
    with pytest.raises(InputError, match="as its `trace`"):
        AccelSim().profile_kind([design()], None)


def test_the_launches_of_a_recorded_profile_are_traced(capture, shared_data, tmp_path):
    recorded = shared_data / "recorded/gromacs-a"
    Path("markers.txt").write_bytes(gzip.decompress((recorded / "markers.txt.gz").read_bytes()))
    (code,) = read_streams(recorded / "gpu.bb.gz")
    write_npz(tmp_path / "vectors.npz", [Stream("gpu", code.counts)])
    kernels = Path("markers.txt").read_text().split()
    _, slices, captures, ranges = capture([3000], [f"{k} 0 4" for k in kernels], markers=None)
    assert slices.instructions.sum() == code.counts.sum()
    assert ranges == ["2997-3001"]
    assert next(captures[3000].glob("kernel*")).name == "kernel-3001-ctx_0x55d0.traceg.xz"


def test_the_steps_of_a_study_run_the_program_under_the_tracer(design, built, in_process, tmp_path):
    Path("launches").write_text("\n".join(LAUNCHES))
    (folder := Path("my results")).mkdir()
    write_workload(
        folder / "workload.json", Workload(["./app", "launches"], [], {}, str(tmp_path), {})
    )
    write_profile(folder, MARKERS)
    given = json.dumps({"v100": design(tracer="tool/tracer_tool.so").model_dump()})
    shared = [f"--workload={folder}/workload.json", "--backends", *built("native/files")]
    shared += ["--program-log=log", f"--designs={given}", f"--marked={folder}"]
    profiling = ["simulator-profile", *shared, "--interval=1", f"--output={folder}/own"]
    (folder / "profile").mkdir()
    Recorder(parse_arguments(list(map(str, profiling))), "").record(folder / "profile", True)
    shared.append(f"--same-as={folder}/profile")
    in_process(*profiling, shared[-1])
    write_regions(Path("regions.csv"), [Region(0, 50, 50, 1, 100)])
    shared += [f"--profile={folder}/own", f"--slices={folder}/own/slices.npz"]
    in_process("capture", *shared, "--regions=regions.csv", f"--output={folder}/traced/list")
    captured = f"--capture={folder}/traced/captured/50"
    in_process("simulate", *shared, captured, "--slice=50", "--output=50.json")
    assert read_outcome(Path("50.json")).counts["cycles"] == 1005
    assert len(list(tmp_path.rglob("kernel-*.trace*xz"))) == 2, "the capture, and the job's link"
