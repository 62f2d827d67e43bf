"""A native profile has no counts, yet a simulator must not be given a marker that it miscounts."""

from pathlib import Path

from phasepoint.simulators.passes import other_passes


def test_a_marker_that_is_jumped_to_is_named(stages, compile_program, tracer):
    program = compile_program(Path(__file__).with_name("skipped.c"), "-O0", "-fopenmp")
    passive = {"OMP_WAIT_POLICY": "passive"}
    markers, _ = stages.profile([program], ["markers", "openmp", "native"], env=passive)
    assert [markers.count(name) for name in other_passes(stages.folder, set(markers))] == [50]
