import json

import pytest
from phasepoint.companions.checks.benchmarking import speedup

WRITE = "sh -c 'echo 1 2 3 > \"$0\"' {output}"


@pytest.mark.parametrize(
    ("reference", "candidate", "status", "code", "said"),
    [
        (WRITE, "echo 1 2 3", "ok", 0, "3 values"),
        (WRITE, "echo 1 2.5 3", "fail", 1, "worst at [1]"),
        (WRITE, "sh -c 'kill -SEGV $$'", "fail", 1, "Segmentation fault"),
        ("false", WRITE, "error", 2, "the reference exited with status 1"),
        (WRITE, "./absent", "error", 2, "could not start"),
        (WRITE, "sleep 60", "timeout", 2, "stopped after 1 s"),
    ],
)
def test_verify_tells_whose_fault_it_is(reference, candidate, status, code, said, in_process):
    done = in_process("verify", "--ref", reference, "--cand", candidate, "--timeout=1", status=code)
    result = json.loads(done.stdout)
    assert {"tool", "status", "summary", "evidence", "limitations"} <= result.keys()
    assert result["status"] == status
    assert said in result["summary"]


def test_an_earlier_output_in_the_work_folder_never_passes(in_process, tmp_path):
    words = ["verify", "--work-dir", tmp_path, "--summary", "--ref", WRITE, "--cand"]
    in_process(*words, WRITE)
    assert "wrote no" in in_process(*words, "true {output}", status=1).stdout


def test_every_input_is_checked_and_its_name_stays_text(in_process, tmp_path):
    good, bad = tmp_path / "a {output} $(b).txt", tmp_path / "c; d.txt"
    good.write_text("1 2")
    bad.write_text("1 7")
    words = ["--ref", "cp {input} {output}", "--cand", "sed s/7/8/ {input}"]
    done = in_process("verify", *words, "--input", good, "--input", bad, status=1)
    assert [case["status"] for case in json.loads(done.stdout)["evidence"]["cases"]] == [
        "ok",
        "fail",
    ]


def test_benchmark_interleaves_and_keeps_kernel_time_apart(in_process, tmp_path):
    commands = [
        f"sh -c 'printf {name}$ONEAPI_DEVICE_SELECTOR >> order; echo took {us}; echo took 500'"
        for name, us in (("a", 3500), ("b", 1500))
    ]
    flags = ["--runs=3", "--device=.", r"--report-regex=took (\d+)", "--report-unit=us"]
    done = in_process("benchmark", *commands, *flags)
    assert (tmp_path / "order").read_text() == "a.b.b.a.a.b.b.a."
    first, second = json.loads(done.stdout)["evidence"]["cases"]
    assert (first["kernel_ms"]["samples"], second["speedup"]) == ([4, 4, 4], 2)
    assert len(first["process_ms"]["samples"]) == 3
    assert first["process_ms"]["p95"] is None


@pytest.mark.parametrize(
    ("words", "status"),
    [(["true", r"--report-regex=(\d+) ms"], "error"), (["sleep 60", "--timeout=0.1"], "timeout")],
)
def test_a_benchmark_without_its_times_is_not_ok(words, status, in_process):
    assert json.loads(in_process("benchmark", *words, status=2).stdout)["status"] == status


def test_a_gain_must_stand_out_from_the_noise():
    before = [10, 11, 12, 13, 14]
    assert speedup(before, [5, 6, 7, 8, 9]).beyond_noise()
    assert not speedup(before, [5, 6, 7, 12.5, 15]).beyond_noise()
    assert not speedup(before, [9.9] * 5).beyond_noise(least_ratio=1.5)
    assert not speedup([1] * 5, [1] * 5).beyond_noise()
