import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from phasepoint.companions.checks.comparison import Tolerance, compare, ulp_distance
from phasepoint.companions.checks.outputs import Output, OutputFormat, parse_text, read_output
from phasepoint.companions.checks.status import CheckError
from scipy.io import wavfile

NAN, INF = np.nan, np.inf
seeded = settings(derandomize=True, deadline=None)


def check(reference, candidate, rate=None, **tolerance):
    outputs = (Output(np.asarray(values), rate) for values in (reference, candidate))
    return compare(*outputs, Tolerance(**tolerance))


@pytest.mark.parametrize(
    ("reference", "candidate", "tolerance", "status"),
    [
        ([1.0], [1.000009], {}, "ok"),
        ([1.0], [1.00002], {}, "fail"),
        ([100.0], [101.0], {"rtol": 0.01}, "ok"),
        ([1.0, NAN, INF], [1.0, NAN, INF], {}, "ok"),
        ([1.0, NAN], [1.0, 2.0], {"atol": 1e9}, "fail"),
        ([1.0, INF], [1.0, 2.0], {"rtol": 1}, "fail"),
        ([1.0, INF], [1.0, -INF], {"max_ulp": 10**9}, "fail"),
        ([1.0, 2.0], [1.0], {}, "fail"),
        (np.ones((2, 3)), np.ones((3, 2)), {}, "fail"),
        ([], [], {}, "error"),
        ([1.0], [], {}, "fail"),
        ([NAN, NAN], [NAN, NAN], {}, "error"),
        ([2**60], [2**60 + 1], {}, "fail"),
        (np.uint8([0]), np.uint8([1]), {"atol": 1}, "ok"),
        (np.float32([1]), np.float32([1 + 2**-22]), {"max_ulp": 2}, "ok"),
        (np.float32([1]), np.float32([1 + 2**-22]), {"max_ulp": 1}, "fail"),
        (np.float32([1e-9]), np.float32([2e-9]), {"max_ulp": 4}, "fail"),
    ],
)
def test_arrays(reference, candidate, tolerance, status):
    assert check(reference, candidate, **tolerance).status == status


def test_a_failure_says_where_and_by_how_much():
    candidate = np.zeros((3, 4))
    candidate[1, 2], candidate[2, 0] = 0.25, -3
    summary = check(np.zeros((3, 4)), candidate).summary
    assert "2 of 12 values differ" in summary
    assert "first at [1, 2]; worst at [2, 0]: -3.0 for 0.0, off by 3" in summary


@seeded
@given(arrays(float, (2, 5), elements=st.floats(-2, 2)), st.floats(0, 2), st.floats(0, 1))
def test_the_verdict_is_numpys(pair, atol, rtol):
    margin = np.abs(pair[1] - pair[0]) - atol - rtol * np.abs(pair[0])
    if np.abs(margin).min() > 1e-12:
        assert check(*pair, atol=atol, rtol=rtol).ok == np.allclose(*pair[::-1], rtol, atol)


@seeded
@given(st.floats(-1e4, 1e4, width=16), st.integers(0, 9), st.sampled_from(["f2", "f4", "f8"]))
def test_ulps_count_the_steps_between_numbers(start, steps, dtype):
    first = last = np.array([start], dtype)
    for _ in range(steps):
        last = np.nextafter(last, np.array(INF, dtype))
    assert ulp_distance(first, last) == ulp_distance(last, first) == steps


def test_audio_goes_by_the_residual_peak():
    quiet = np.full((4800, 2), 0.25)
    assert "bit-exact" in check(quiet, quiet, 48000).summary
    assert check(quiet, quiet + 1e-5, 48000).evidence["residual_peak_dbfs"] == pytest.approx(-100)
    clicked = quiet.copy()
    clicked[2400, 1] += 2**-15
    result = check(quiet, clicked, 48000)
    assert "-90.3 dBFS (limit -96) at frame 2,400 (0.0500 s) of channel 1" in result.summary
    assert (result.status, len(result.limitations)) == ("fail", 1)
    clicked[0, 0] = NAN
    assert check(quiet, clicked, 48000, threshold_dbfs=0).status == "fail"
    assert compare(Output(quiet, 48000), Output(quiet, 44100), Tolerance()).status == "fail"


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("y[3] = 0.5\nx2: 7 on H100 (sm_90), v1.2.3", [0.5, 7]),
        ("Row 12: [1.5, -2e-3]\r\n", [1.5, -0.002]),
        ("a(1,2) = 1.0D+02;gain=0.5V 0x1.8p1 \x1b[31m4\x1b[0m", [100, 0.5, 3, 4]),
        ("1,2,3\ntook 12.5 ms\n-inf", [1, 2, 3, -INF]),
    ],
)
def test_digits_in_labels_are_not_data(text, numbers):
    assert parse_text(text, OutputFormat(ignore=("took",))).values.tolist() == numbers


def test_decimal_commas_are_refused():
    with pytest.raises(CheckError, match="decimal mark"):
        parse_text("0,05\n1,5\n", OutputFormat())


def test_raw_numbers_are_never_guessed(tmp_path):
    np.array([1.0, 2.0]).tofile(path := tmp_path / "doubles.bin")
    with pytest.raises(CheckError, match="never guessed"):
        read_output(path, OutputFormat())
    assert read_output(path, OutputFormat(dtype="float64")).values.tolist() == [1, 2]


def test_wav_files_share_a_full_scale_and_must_be_whole(tmp_path):
    path = tmp_path / "sound"
    for samples in (np.int16([16384] * 9), np.uint8([192] * 9), np.float32([0.5] * 9)):
        wavfile.write(path, 8000, samples)
        assert read_output(path, OutputFormat()).values.tolist() == [[0.5]] * 9
    for length in (-8, 20):
        path.write_bytes(path.read_bytes()[:length])
        with pytest.raises(CheckError, match="damaged"):
            read_output(path, OutputFormat())
    wavfile.write(path, 8000, np.float32([]))
    empty = read_output(path, OutputFormat())
    assert compare(empty, empty, Tolerance()).status == "error"
