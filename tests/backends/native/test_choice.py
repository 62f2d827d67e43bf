"""Which profiler a workload gets when it names none."""

from dataclasses import replace
from pathlib import Path

import pytest
from phasepoint.formats.origin import Origin, write_origin
from phasepoint.formats.runs import read_run
from phasepoint.formats.survey import Site, Survey, read_survey, write_survey
from phasepoint.pipeline.config import read_settings
from phasepoint.pipeline.kept_profile import keeping_exact_profile
from phasepoint.pipeline.plan import BACK_ENDS, Plan
from phasepoint.pipeline.workloads import Workloads

FOUND = Survey("loops", sites=[Site("xz", 16, 16, "b801000000", 0, 64)])
SURVEYED = Origin("/", {"command": "xz"}, {}, [], {"input": "1"})
EXACT = replace(SURVEYED, settings={"back ends": "valgrind 1", "interval": "10000000"})


@pytest.mark.parametrize(("mode", "native"), [("avx512", True), ("serial", False)])
def test_avx512_in_busy_code_calls_for_a_native_profile(
    subject, steps, in_process, tmp_path, mode, native
):
    steps.declare(subject(), mode)
    in_process(*steps.words("survey", "--search=never", "--output=survey.json"))
    assert read_survey(tmp_path / "survey.json").native == native


def test_a_long_run_is_sampled(subject, steps, in_process, monkeypatch, tmp_path):
    monkeypatch.setattr("phasepoint.record.survey.LONG_RUN_NS", 1e7)
    steps.declare(subject(), "serial")
    in_process(*steps.words("survey", "--search=never", "--output=survey.json"))
    assert read_survey(tmp_path / "survey.json").native


@pytest.mark.skipif("sha_ni" not in Path("/proc/cpuinfo").read_text(), reason="no SHA extensions")
def test_an_instruction_that_valgrind_lacks_leads_to_a_native_profile(subject, stages, built):
    fallback = f"--fallback={built('native/native')[0]}"
    markers, _ = stages.profile([subject(), "sha"], ["markers", "valgrind"], fallback)
    assert read_run(stages.folder / "profile").backends == ["markers", "native"]
    assert markers.count("mark:step") == 600


@pytest.mark.parametrize(
    ("survey", "earlier", "asked", "chosen"),
    [
        (Survey("openmp"), None, "auto", ("valgrind", "openmp")),
        (Survey("openmp", native=True), None, "auto", ("native", "openmp")),
        (FOUND, None, "auto", ("native", "loops")),
        (FOUND, None, "valgrind", ("valgrind", "none")),
        (FOUND, EXACT, "auto", ("valgrind", "none")),
        (FOUND, EXACT, "native", ("native", "loops")),
        (FOUND, replace(EXACT, files={"input": "2"}), "auto", ("native", "loops")),
    ],
)
def test_an_exact_profile_is_made_on_request_and_then_kept(
    tmp_path, survey, earlier, asked, chosen
):
    (config := tmp_path / "config.yaml").write_text(
        f"workloads: {{xz: {{command: xz, cpu_profiler: {asked}}}}}"
    )
    write_survey(tmp_path / "survey.json", survey)
    write_origin(tmp_path / "survey.json", SURVEYED)
    if earlier:
        write_origin(tmp_path / "profile", earlier)
    plan = Plan.after(Workloads(read_settings([config]))["xz"], survey)
    plan = keeping_exact_profile(plan, tmp_path)
    assert (plan.cpu_profiler, plan.markers) == chosen


@pytest.mark.parametrize(
    ("asked", "earlier", "chosen"),
    [
        ("", None, ("native", "bursts")),
        ("gpu_profiler: nvbit", None, ("native", "instructions")),
        ("", {BACK_ENDS: "markers 1, cupti 1, valgrind 1"}, ("valgrind", "instructions")),
        ("", {BACK_ENDS: "markers 1, cupti 1, native 1"}, ("native", "instructions")),
        ("", {BACK_ENDS: "cupti 1, native 1", "gpu_counts": "bursts"}, ("native", "bursts")),
        ("gpu_counts: bursts", {BACK_ENDS: "cupti 1, native 1"}, ("native", "bursts")),
    ],
)
@pytest.mark.parametrize("survey", [None, Survey("cuda")])
def test_a_cuda_program_is_counted_in_bursts_unless_it_has_exact_counts(
    tmp_path, survey, asked, earlier, chosen
):
    (config := tmp_path / "config.yaml").write_text(f"workloads: {{xz: {{command: xz, {asked}}}}}")
    write_origin(tmp_path / "survey.json", SURVEYED)
    if earlier:
        write_origin(tmp_path / "profile", replace(SURVEYED, settings=earlier))
    plan = Plan(Workloads(read_settings([config]))["xz"], "cuda", survey)
    plan = keeping_exact_profile(plan, tmp_path)
    assert (plan.cpu_profiler, plan.gpu_counts) == chosen
