"""The default window leaves out start-up and shut-down, and never the work."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from phasepoint.aggregate.start_up import after_timed_trials
from phasepoint.aggregate.window import find_window, program_work
from phasepoint.cli import main
from phasepoint.formats.blocks import ProfileNotes
from phasepoint.formats.markers import read_markers
from phasepoint.formats.streams import Stream
from phasepoint.formats.vectors import read_streams
from phasepoint.formats.window import Window, read_window
from phasepoint.support.errors import InputError
from scipy.sparse import csr_array

LOOP = ["load", "plan", *["force", "move"] * 100, "save", "EXIT"]


def even(markers, begin=None, end=None):
    work = np.array([0.1 if marker in ("save", "EXIT") else 1 for marker in markers])
    return find_window(markers, {"cpu": work}, begin, end)


def window_of(*parts, begin=None, end=None):
    """Each part is a marker, its calls in a row, and the instructions of each."""
    markers = [marker for marker, calls, _ in parts for _ in range(calls)]
    work = np.array([size for _, calls, size in parts for _ in range(calls)], dtype=float)
    return find_window(markers, {"cpu": work}, begin, end)


def test_start_up_the_loops_first_pass_and_shut_down_are_left_out():
    assert even(LOOP) == Window(4, 201)


def test_a_late_phase_is_covered():
    assert even([*"a" * 100, *"b" * 100, "EXIT"]) == Window(1, 199)


def test_a_run_with_no_loop_is_covered_whole():
    assert even(["a", "b", "EXIT"]) == Window(0, 2)


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([("set-up", 200, 1), ("work", 8, 1000), ("EXIT", 1, 1)], (1, 207)),
        ([("read", 1, 1), ("work", 8, 1000), ("check", 200, 1), ("EXIT", 1, 1)], (1, 208)),
        ([("a", 200, 1), ("work", 3, 1000), ("b", 200, 1), ("EXIT", 1, 1)], (1, 402)),
        ([("a", 2, 1), ("work", 3, 1000), ("b", 200, 1), ("EXIT", 1, 1)], (1, 204)),
        ([("a", 200, 1), ("EXIT", 1, 50)], (1, 200)),
        ([("a", 1, 50), ("a", 200, 1), ("EXIT", 1, 0.1)], (0, 200)),
    ],
    ids=["after", "before", "between", "early", "serial tail", "serial head"],
)
def test_work_outside_the_loops_is_covered(parts, expected):
    assert window_of(*parts) == Window(*expected)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from("abcd"), st.integers(1, 40), st.integers(0, 4), st.integers(0, 4)
        ),
        min_size=1,
    )
)
def test_the_window_holds_nearly_all_of_every_stream(parts):
    rows = [(m, 10.0**cpu, 10.0**gpu) for m, calls, cpu, gpu in parts for _ in range(calls)]
    markers, cpu, gpu = zip(*rows, ("EXIT", 100.0, 0.0), strict=True)
    work = {"cpu": np.array(cpu), "gpu": np.array(gpu)}
    window = find_window(markers, work, None, None)
    assert work["gpu"][window.rows].sum() >= 0.96 * sum(gpu)
    assert work["cpu"][window.rows].sum() >= 0.96 * sum(cpu) - 0.2 * sum(gpu)
    window = find_window(markers, {"cpu": work["cpu"]}, None, None)
    assert work["cpu"][window.rows].sum() >= 0.96 * sum(cpu)


def test_loading_libraries_is_start_up_however_short_the_run():
    streams = [Stream("cpu", csr_array([[9000, 10], *[[0, 10]] * 99]))]
    blocks = pd.DataFrame({"stream": "cpu", "column": [0, 1]})
    for module, first in (("/lib64/ld-linux-x86-64.so.2", 1), ("/lib/libworld-1.so", 0)):
        work = program_work(streams, blocks.assign(module=[module, "app"]))
        assert find_window(["a"] * 100, work, None, None).first_slice == first


@pytest.mark.parametrize(
    ("host", "kernel", "first"), [(5e9, 1e9, 1), (5e9, 1e6, 0), (5e10, 1e12, 0)]
)
def test_the_host_before_the_first_launch_is_start_up_only_beside_much_gpu_work(
    host, kernel, first
):
    cpu, gpu = csr_array([[host], *[[1e4]] * 99]), csr_array([[kernel]] * 100)
    work = program_work([Stream("cpu", cpu), Stream("gpu", gpu)], None)
    assert find_window(["k"] * 100, work, None, None).first_slice == first


@pytest.mark.parametrize(("head", "tail", "window"), [(9, 1, (1, 99)), (300, 40, (0, 100))])
def test_a_profile_of_the_gpu_alone_covers_long_stretches_on_the_host(head, tail, window):
    ends = np.cumsum([head, *[0.1] * 99, tail]) * 1e9
    notes = ProfileNotes(101, None, 1, 0, ends.tolist())
    work = program_work([Stream("gpu", csr_array([[1e6]] * 100 + [[0]]))], None, notes)
    assert find_window(["k"] * 100 + ["EXIT"], work, None, None) == Window(*window)


def test_the_start_up_of_gromacs_is_left_out(shared_data):
    folder = shared_data / "recorded/gromacs-cpu"
    work = program_work(read_streams(folder / "cpu.bb.gz"), None)
    assert find_window(read_markers(folder / "markers.txt.gz"), work, None, None) == Window(
        68, 6704
    )


def test_without_vectors_the_whole_run_is_covered(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "markers.txt").write_text("\n".join(LOOP))
    words = ["window", "--markers=markers.txt", "--output=window.json"]
    assert main(words) == 0
    assert read_window(tmp_path / "window.json") == Window(0, 203)
    (tmp_path / "cpu.bb").write_text("T:1:5\n")
    assert main([*words, "--vectors=cpu.bb"]) == 2
    assert "another run" in capsys.readouterr().err


def test_the_users_marks_and_markers_set_the_window():
    assert even(["a", "mark:begin", "a", "mark:end", "EXIT"]) == Window(2, 3)
    assert even(LOOP, "move#10", "save") == Window(22, 202)


def test_an_open_edge_is_judged_by_the_work_that_the_user_chose():
    parts = [("a", 200, 1000), ("go", 1, 1), ("b", 20, 1), ("EXIT", 1, 30)]
    assert window_of(*parts, begin="go") == Window(201, 221)


@pytest.mark.parametrize(
    ("begin", "end", "cause"),
    [("mvoe", None, "no marker mvoe"), ("move#101", None, "1 to 100"), ("save", "plan", "after")],
)
def test_a_window_that_cannot_be_says_why(begin, end, cause):
    with pytest.raises(InputError, match=cause):
        even(LOOP, begin, end)


def test_the_window_begins_after_xlas_tuner_though_every_run_has_it():
    tuner = ["gemm_fusion", "redzone_checker", "_Z17xla_fp_comparisonIfEvPT_S1_fmPi"]
    loop = ["gemm_fusion", "add"] * 100
    # A function that is compiled late is tuned late.
    markers = [*tuner * 80, *loop, *tuner, *loop, "EXIT"]
    assert 240 <= even(markers).first_slice <= 242
    assert even(markers, begin="gemm_fusion#2").first_slice == 4


def test_a_tuner_is_told_from_a_benchmark_and_from_a_timed_loop():
    def start(launches, read_every):
        stopwatch = np.array([read_every(at) for at in range(len(launches))], int)
        return after_timed_trials(np.array(launches), stopwatch)

    tuned = [*range(20), *[3, 11] * 100]
    assert start(tuned, lambda at: at < 20) == 20
    assert start(tuned, lambda at: at < 20 or at % 2) == 20
    assert start(np.repeat(range(20), 10), lambda at: at % 10 == 9) == 0
    assert start([0, 1] * 100, lambda at: at % 2) == 0


def test_start_up_ends_after_the_first_launch_of_a_graph():
    markers = [*["a", "b"] * 203, "EXIT"]
    graphs, work = np.repeat([0, 2, 0], [6, 400, 1]), {"gpu": np.r_[np.ones(406), 0]}
    assert find_window(markers, work, None, None).first_slice == 2
    assert find_window(markers, work, None, None, graphs=graphs).first_slice == 8


def test_a_sampled_host_may_take_a_second_to_shut_down():
    markers = [*["a"] * 100, "EXIT"]
    work = {"gpu": np.r_[np.full(100, 1e9), 0], "CPU time": np.r_[np.full(100, 1e7), 1e9]}
    assert find_window(markers, work, None, None).last_slice == 99
