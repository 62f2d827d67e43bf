"""Kernels in headers, loops in called functions, templates, and compile_commands.json."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from phasepoint.companions.optimize.project import reading_flags
from phasepoint.companions.optimize.settings import Program

INDEX = "const int i = blockIdx.x * blockDim.x + threadIdx.x;"
LOOP = "for (int j = 0; j < n; ++j) y[i] += a[i * n + j];"
KERNEL = f"__global__ void sum(const float *a, float *y, int n) {{\n{INDEX}\n{LOOP}\n}}\n"
ALLOCATE = "float *a, *y; cudaMalloc(&a, 64 * 40 * 4); cudaMalloc(&y, 64 * 4);"
MAIN = f"int main() {{ {ALLOCATE}\nsum<<<1, 64>>>(a, y, 40);\n}}\n"
PROJECT = {
    "src/main.cu": f"""#include "all.cuh"
#include <sum.cuh>
int main() {{
    {ALLOCATE}
    for (int k = 0; k < 64 * 40; ++k) a[k] = k % 7;
    sum<<<1, 64>>>(a, y, 40);
    for (int k = 0; k < 64; ++k) printf("%g\\n", y[k]);
}}
""",
    "src/all.cuh": '#pragma once\n#include "../my include/sum.cuh"\n',
    "my include/sum.cuh": f"""#pragma once
#include "detail/row.cuh"
#if defined(__CUDACC__) && defined(WITH_SUM)
namespace {{
__global__ void sum(const float *a, float *y, int n) {{ {INDEX} add_row(a, y, i, n); {LOOP} }}
}}
#endif
""",
    "my include/detail/row.cuh": f"""#pragma once
__device__ inline void add_row(const float *a, float *y, int i, int n) {{ {LOOP} }}
""",
}


@pytest.fixture
def project(tmp_path):
    command = "nvcc -DWITH_SUM --options-file flags.rsp -c ../src/main.cu"
    entry = {"directory": str(tmp_path / "build"), "command": command, "file": "../src/main.cu"}
    built = {
        "build/compile_commands.json": json.dumps([entry]),
        "build/flags.rsp": '-I"../my include"',
    }
    for name, text in (PROJECT | built).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.skipif(not shutil.which("patch"), reason="needs patch")
def test_one_diff_covers_the_headers_and_the_patched_project_is_equal(
    project, optimize_here, emulator
):
    def printed():
        build = [emulator / "bin/nvcc", "-fno-sanitize=all", "-DWITH_SUM", "-Imy include"]
        subprocess.run([*build, "src/main.cu", "-o", "program"], check=True)
        return subprocess.check_output(["./program"], text=True).split()

    optimize_here("src/main.cu", "--rewrite=register", "--rewrite=rows", "--output=out")
    report = json.loads(Path("out/report.json").read_text())
    assert report["compile_commands"].endswith("build/compile_commands.json")
    assert {c["file"] for c in report["candidates"]} == {"my include/sum.cuh"}
    assert all(Path(name).read_text() == text for name, text in PROJECT.items())
    # The earlier output is not taken for a part of the project.
    diff = optimize_here("src/main.cu", "--rewrite=register", "--rewrite=rows").stdout
    assert diff == Path("out/rewrite.diff").read_text()
    subprocess.run(["patch", "-p0"], input=diff, text=True, check=True)
    for name in ("my include/sum.cuh", "my include/detail/row.cuh"):
        assert "pp_load_rows<64, 32>" in Path(name).read_text() == Path("out/_", name).read_text()
    assert printed() == [str(2 * sum(k % 7 for k in range(i, i + 40))) for i in range(0, 2560, 40)]


def test_a_trial_compiles_the_rewritten_headers_though_the_build_names_the_old_folder(
    project, optimize_here, emulator
):
    Path("build.sh").write_text(
        'found=$(g++ -E -xc++ -D__CUDACC__ -DWITH_SUM "-Imy include" $1 | grep -c "auto pp_")\n'
        'printf "#!/bin/sh\\necho 7 $found\\n" > $2; chmod +x $2\n'
    )
    words = ["--build=sh build.sh {source} {program}", "--run={program}", "--rewrite=register"]
    assert "rejected: gives another output" in (said := optimize_here("src/main.cu", *words).stderr)
    assert "2.0 for 0.0" in said


def test_the_rule_follows_the_headers(project, monkeypatch):
    monkeypatch.chdir(project)
    program = Program(source="src/main.cu", build="nvcc -I 'my include' {source}", run="{program}")
    assert set(program.files()) == set(PROJECT)


@pytest.mark.parametrize(
    ("words", "flags"),
    [
        (
            "-I inc -Ia,b -isystem=/usr -DN=4 -D M -UX",
            "-I/b/inc -I/b/a -I/b/b -isystem /usr -DN=4 -DM -UX",
        ),
        ("--include-path /i --define-macro=A=1 -std=c++20 -O3", "-I/i -DA=1 -std=c++20"),
        ("--generate-code=arch=compute_80,code=[sm_80] -arch=native", "--cuda-gpu-arch=sm_80"),
    ],
)
def test_a_compilers_flags_are_read_in_each_spelling(words, flags):
    assert list(reading_flags(words.split(), Path("/b"))) == flags.split()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"directory": ".", "file": "src/main.cu", "command": null}]', "is empty"),
        ("[{}]", "is not a list of commands"),
        ("[]", "has no command for"),
    ],
)
def test_a_database_that_cannot_be_used_is_named(text, message, project, optimize_here):
    Path("other.json").write_text(text)
    assert message in optimize_here("src/main.cu", "--compile-commands=other.json", status=2).stderr


@pytest.mark.parametrize(
    ("other", "proved"),
    [
        ('#include "sum.cuh"\nvoid f(float *p) { sum<<<1, 64>>>(p, p, 1); }', False),
        ('#include "sum.cuh"\n' + MAIN, False),
        ("__global__ void sum(const float *, float *, int);", False),
        (KERNEL + MAIN, True),
    ],
)
def test_a_launch_in_another_file_spoils_the_proof(other, proved, plan_of):
    beside = {"sum.cuh": KERNEL, "other.cu": other}
    _, plan = plan_of('#include "sum.cuh"\n' + MAIN, kinds=["register"], beside=beside)
    assert bool(plan.rewrites) == proved
    assert proved or "other.cu may also call sum" in plan.refusals[-1].reason


FUNCTION = f"__device__ int add(const float *a, float *y, int i, int n) {{\n{LOOP} return 1; }}\n"


@pytest.mark.parametrize(
    ("function", "call", "kind", "reason"),
    [
        (FUNCTION, "add(y, y, i, n);", "register", "may use the same element"),
        (FUNCTION, "add(y, y, i, n);", "rows", "y may be written"),
        (FUNCTION, "add(a, y, i / 2, n);", "register", "other threads may share"),
        (FUNCTION, "add(a, y, i, i);", "rows", "differ between threads"),
        (FUNCTION, "if (i && add(a, y, i, n)) {}", "rows", "is in a condition"),
        (FUNCTION, "for (int t = 0; t < i; t += add(a, y, i, n)) {}", "rows", "a loop's header"),
        (FUNCTION, "\n#define ADD add(a, y, i, n)\nADD;", "rows", "comes from a macro"),
        (FUNCTION.replace("{", "{ static int calls;"), "add(a, y, i, n);", "rows", "would double"),
        (FUNCTION, "", "rows", "no kernel here calls it"),
    ],
)
def test_a_called_loop_is_judged_by_its_call(function, call, kind, reason, plan_of):
    _, plan = plan_of(function + KERNEL.replace(LOOP, call) + MAIN, kinds=[kind])
    assert all("in a" not in r.setting and "in tiles" not in r.setting for r in plan.rewrites)
    assert reason in next(refusal.reason for refusal in plan.refusals if refusal.line == 2)


@pytest.mark.parametrize(
    ("launches", "reason"),
    [
        ("sum<1><<<1, 64>>>(a, y, 9);", None),
        ("sum<1><<<1, 64>>>(a, y, 9); sum<2><<<1, 64>>>(a, y, 9);", "need different rewrites"),
        (
            "sum<1><<<1, 64>>>(a, y, 9);\n#ifdef B\nsum<2><<<1, 64>>>(a, y, 9);\n#endif",
            "other inst",
        ),
        ("", "no instance of the template is launched"),
    ],
)
def test_a_template_is_rewritten_only_in_a_way_that_suits_every_instance(launches, reason, plan_of):
    template = "template <int STEP> " + KERNEL.replace("++j", "j += STEP")
    _, plan = plan_of(f"{template}int main() {{ {ALLOCATE}\n{launches}\n}}", kinds=["rows"])
    assert len(plan.rewrites) == (reason is None)
    assert reason is None or any(reason in refusal.reason for refusal in plan.refusals)
