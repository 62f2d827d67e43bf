import json
import shlex
import shutil
import subprocess
import sys

import pytest
from phasepoint.companions.machine.hierarchy import Finding, Hierarchy, Level, write_hierarchy
from phasepoint.formats.regions import Region, write_regions

# Stands in for a compiler and a GPU, so that verdicts do not rest on real time. It reads from the
# source which rewrites it has, and makes a program that prints the times and results in $CASE.
BUILD = r"""
multiply=8 attract=4 result=1
grep -q 'pp_turn < 4' $1 && multiply=4
grep -q 'pp_turn < 8' $1 && multiply=1 result=2
grep -q '>(1)>>>' $1 && { echo 'error: too many registers'; exit 1; }
grep -q '>(3)>>>' $1 && multiply=6
grep -q 'pp_tile_mass' $1 && attract=$ATTRACT
cat > $2 <<END
#!/bin/sh
echo . >> $2.runs
echo "result: $result multiply"
echo "multiply: $multiply.00\$(wc -l < $2.runs) ms"
echo "attract: $attract.00\$(wc -l < $2.runs) ms"
END
chmod +x $2
"""
H100 = ["--csize=233", "--nblks=8"]


@pytest.fixture
def optimize(optimize_here, root, tmp_path):
    shutil.copy(root / "benchmarks/rewrites/relax.cu", tmp_path)
    return lambda *words, source="relax.cu", **options: optimize_here(source, *words, **options)


@pytest.fixture
def tune(optimize, tmp_path):
    def run(*words, attract=4, script=BUILD, kinds=("warps", "blocks", "preload"), **options):
        (tmp_path / "build.sh").write_text(f"ATTRACT={attract}\n{script}")
        done = optimize(
            *(*H100, "--build", "sh build.sh {source} {program}", "--run", "{program}"),
            *("--report-regex", r"{kernel}: (\S+) ms", "--runs=5", "--output=out", *words),
            *(f"--rewrite={kind}" for kind in kinds),
            **options,
        )
        return done.stderr if options else json.loads((tmp_path / "out/report.json").read_text())

    return run


@pytest.mark.skipif(not shutil.which("patch"), reason="needs patch")
def test_only_an_equal_and_faster_rewrite_is_kept(tune, tmp_path):
    before = (tmp_path / "relax.cu").read_bytes()
    report = tune()
    verdicts = {(c["kernel"], c["setting"]): c for c in report["candidates"]}
    assert [key for key, c in verdicts.items() if c["status"] == "kept"] == [
        ("multiply", "4 turns")
    ]
    assert "2.0 for 1.0" in verdicts["multiply", "8 turns"]["detail"]
    assert "too many registers" in verdicts["multiply", "1 per SM"]["detail"]
    assert verdicts["multiply", "3 per SM"]["status"] == "not_best"
    assert verdicts["attract", "mass, position in tiles of 256"]["status"] == "no_gain"
    assert report["speedup"] == pytest.approx(12 / 8, rel=0.01)
    assert (tmp_path / "relax.cu").read_bytes() == before
    subprocess.run(["patch", "relax.cu", "out/rewrite.diff"], cwd=tmp_path, check=True)
    assert (
        (tmp_path / "relax.cu").read_bytes() == (tmp_path / "out/relax.cu").read_bytes() != before
    )


def test_two_rewrites_are_kept_together_where_that_is_fastest(tune):
    both = "grep -q pp_load_rows $1 && multiply=6 && grep -q __restrict__ $1 && multiply=2\n"
    report = tune(script=BUILD.replace("cat >", both + "cat >"), kinds=["register", "rows"])
    assert {c["kind"]: c["status"] for c in report["candidates"] if c["kernel"] == "multiply"} == {
        "register": "no_gain",
        "rows": "not_best",
        "register+rows": "kept",
    }


def test_untried_it_lists_the_candidates_and_prints_a_diff_only_of_named_ones(optimize):
    done = optimize(*H100)
    assert done.stdout == ""
    assert "multiply: warps (4 turns): candidate: not tried" in done.stderr
    assert shlex.split(done.stderr.splitlines()[-1])[:9] == [
        *("phasepoint", "optimize", "relax.cu", "--csize=233.0", "--nblks=8"),
        *("--build", "nvcc -O3 -arch=native {source} -o {program}", "--run", "{program}"),
    ]
    diff = optimize("--rewrite=rows", "--rewrite=register").stdout
    assert "pp_load_rows" in diff and "__restrict__" in diff


def test_a_rewrite_that_the_sanitizer_faults_gives_way_to_the_next(tune, tmp_path):
    (tmp_path / "sanitizer.sh").write_text('[ $2 != racecheck ] || ! grep -q "multiply: $6" $5')
    report = tune("--sanitizer=sh sanitizer.sh", "--sanitizer-run={program} 4")
    verdicts = {c["setting"]: c for c in report["candidates"]}
    assert "did not pass racecheck" in verdicts["4 turns"]["detail"]
    assert verdicts["3 per SM"]["status"] == "kept"


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (BUILD.replace("$result", r"\$\$"), "another output each time"),
        (BUILD.replace("$result", "nan"), "only NaN"),
        (BUILD.replace(" ms", " seconds").replace(r"\$(wc -l < $2.runs)", ""), "printed nothing"),
        ("true", "wrote no {program}"),
    ],
    ids=["unsteady", "nan", "untimed", "unbuilt"],
)
def test_an_original_that_cannot_be_checked_is_an_error(script, message, tune, tmp_path):
    assert message in tune(script=script, status=2)
    assert not (tmp_path / "out").exists()


@pytest.fixture
def profile(tmp_path):
    folder = tmp_path / "results/relax"
    (folder / "timing").mkdir(parents=True)
    markers = ["_Z8multiplyPKfS0_S0_Pfii", "_Z7attractPKfS0_Pfi", "_Z13fast_multiplyv"] * 10
    (folder / "markers.txt").write_text("\n".join(markers))
    rows = [f"{n},{[2000, 6000, 2000][n % 3]}" for n in range(30)]
    (folder / "timing/run1.csv").write_text("\n".join(["slice,gpu_ns", *rows]))
    regions = [Region(n, n + 3, n + 3, 1 / 3, 10) for n in range(3)]
    write_regions(folder / "gpu_ns/regions.csv", regions)


def test_a_profile_orders_the_kernels_and_predicts_the_whole_gain(tune, profile):
    report = tune("--profile=results/relax", attract=1)
    assert list(report["shares"].items())[:2] == [("attract", 0.6), ("multiply", 0.2)]
    assert report["candidates"][0]["kernel"] == "attract"
    gain = report["whole_run"]["kernels"]
    assert gain["predicted"] == pytest.approx(1 / (0.6 / 4 + 0.2 / 2 + 0.2), rel=0.01)
    assert gain["measured"] == pytest.approx(12 / 5, rel=0.01)


# Leaves what the CUPTI timer would, by the real markers library, for a program's printed times.
TRACER = """
import ctypes, os, sys
markers = ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"])
names = {"multiply:": b"_Z8multiplyPKf", "attract:": b"_Z7attractPKf", "result:": b"library"}
for launch, (label, ms, _) in enumerate(map(str.split, sys.stdin), 1):
    markers.phasepoint_marker(3, names[label], launch)
    markers.phasepoint_kernel_time(launch, round(float(ms) * 1e6))
print(1)
"""


def test_the_timer_judges_and_predicts_for_a_program_that_prints_no_time(
    optimize, profile, built, tmp_path
):
    (tmp_path / "build.sh").write_text(f"ATTRACT=1\n{BUILD}")
    (tmp_path / "tracer.py").write_text(TRACER)
    optimize(
        *(*H100, "--build=sh build.sh {source} {program}", "--rewrite=preload", "--prdsize=1"),
        *(f"--run=sh -c '{{program}} | {sys.executable} -S tracer.py'", "--runs=5", "--output=out"),
        *("--timer", built("native/markers")[0] / "libphasepoint_markers.so"),
        "--profile=results/relax",
    )
    report = json.loads((tmp_path / "out/report.json").read_text())
    assert report["candidates"][0]["speedup"] == pytest.approx(4, rel=0.02)
    gain = report["whole_run"]["kernels"]
    assert gain["predicted"] == pytest.approx(1 / (0.6 / 4 + 0.4), rel=0.02)
    assert gain["measured"] == pytest.approx(13 / 10, rel=0.02)


def test_a_comparison_that_tests_little_says_so(tune):
    report = tune(kinds=["blocks"], script=BUILD.replace("$result", "1 nan nan"))
    assert report["limitations"] == ["2 values are NaN or infinite in both outputs."]


def test_the_measured_topology_is_the_default_and_flags_override_it(optimize, tmp_path):
    l1 = Level("l1", "L1", {"size": Finding(238_848), "line_size": Finding(128)})
    facts = {"name": "H100", "blocks_per_sm": 32, "threads_per_sm": 2048}
    write_hierarchy(
        tmp_path / "results/machine/gpu-topology.json", Hierarchy("gpu", facts, [l1], [])
    )
    done = optimize("--rewrite=warps", "--rewrite=blocks")
    assert "pp_turn < 4" in done.stdout
    assert "measured on H100" in done.stderr
    assert "relax.cu:40: attract: left alone by warps, blocks: it touches 16 lines" in done.stderr
    assert "Nothing was compiled" in done.stderr
    assert "pp_turn < 8" in optimize("--csize=128", "--rewrite=warps").stdout
    assert "pp_tile_x[384]" in optimize("--rewrite=preload", "--prdsize=3", "--tbsize=4").stdout


@pytest.mark.skipif(not shutil.which("patch"), reason="needs patch")
def test_line_ends_and_encoding_survive(optimize, tmp_path):
    plain = (tmp_path / "relax.cu").read_bytes()

    def as_windows(text):
        return b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n").replace(b"Each", b"\xc9ach").rstrip()

    (tmp_path / "saved.cu").write_bytes(as_windows(plain))
    named = ["--rewrite=register", "--rewrite=rows", "--rewrite=preload"]
    optimize(*H100, *named, "--output=plain")
    optimize(*H100, *named, "--output=saved", source="saved.cu")
    subprocess.run(
        ["patch", "--binary", "saved.cu", "saved/rewrite.diff"], cwd=tmp_path, check=True
    )
    expected = as_windows((tmp_path / "plain/relax.cu").read_bytes())
    assert (tmp_path / "saved.cu").read_bytes() == expected
    assert "Start from the original" in optimize(source="saved.cu", status=2).stderr


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        ("", [], "defines no __global__ function"),
        ('#include "absent.h"', [], "line 1: 'absent.h' file not found"),
        ("", ["--build=cc {source} {program}", "--run={program}", "--timer=no"], "not a file"),
        ("", ["--output=."], "would be replaced"),
        ("", ["--build=nvcc x.cu -o {program}", "--run={program}"], "has no {source}"),
    ],
)
def test_a_mistake_is_named(text, words, message, optimize, tmp_path):
    (tmp_path / "x.cu").write_text(text)
    assert message in optimize(*words, source="x.cu", status=2).stderr


def test_the_rule_builds_and_checks_real_programs(snakemake, root, emulator, tmp_path):
    program = {
        "source": str(root / "benchmarks/rewrites/relax.cu"),
        "build": f"{emulator}/bin/nvcc -fno-sanitize=all {{source}} -o {{program}}",
        "run": "{program} {output} 1 300 70 300",
        "options": "--rewrite preload --prdsize 1 --dtype float32 --min-gain 1e6",
    }
    snakemake(tmp_path, "results/optimize/relax", config={"optimize": {"relax": program}})
    report = json.loads((tmp_path / "results/optimize/relax/report.json").read_text())
    assert [c["detail"].endswith("equal output") for c in report["candidates"]] == [True, True]
    assert (tmp_path / "results/optimize/relax/rewrite.diff").read_text() == ""
