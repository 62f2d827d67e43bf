"""Rewritten kernels run on the emulator, and must give the original's bytes."""

import random
import re
import shutil
import subprocess

import pytest
from phasepoint.companions.optimize.edits import apply
from phasepoint.companions.optimize.hardware import Hardware
from phasepoint.host.gpus import visible_gpus

# Tiles of 64 and two turns, so that small launches cross every boundary.
SMALL_GPU = Hardware(cache_bytes=12 * 1024, blocks_per_sm=2, warps_per_block=2)
# The factor makes the order count, and is near 1 so that the first terms still show.
LOOP = "for (int j = 0; j < m; ++j) s = s * 0.99f + a[i * m + j] * x[j];"
GUARDED = "if (i < n) {{ {} y[i] = s; }}"
# `a` has exactly n × m elements and `x` exactly m, so that any read too far is caught.
BODIES = {
    "guard": GUARDED.format(LOOP),
    "early_return": f"if (i >= n) return; {LOOP} y[i] = s;",
    "else_branch": f"if (i >= n) {{ }} else {{ {LOOP} y[i] = s; }}",
    "dangling_else": f"if (i < n) if (i % 128 < 100) {LOOP} else s = 7; if (i < n) y[i] = s;",
    "load_in_guard": f"if (i < n && y[i] == 0) {{ {LOOP} y[i] = s; }}",
    "guard_with_effect": f"if (s++, i < n) {{ {LOOP} y[i] = s; }}",
    "return_after": f"if (i < n) {{ {LOOP} if (i % 2) return; y[i] = s; }}",
    "two_loops": GUARDED.format(f"{LOOP}\n if (i > 100) return;\n {LOOP}"),
    "outer_of_own_length": GUARDED.format(f"for (int t = 0; t < 1 + i / 40 % 2; ++t) {LOOP}"),
    "outer_with_jumps": GUARDED.format(
        f"for (int t = 0; t < 4; ++t) {{ if (t + i == 97) continue; {LOOP} if (i == t) break; }}"
    ),
    "outer_do": GUARDED.format(f"int t = i; do {{ {LOOP} }} while (++t < 3);"),
    "starts_mid_tile": GUARDED.format(LOOP.replace("j = 0", "j = 37")),
    "starts_below_zero": GUARDED.format(
        "for (int j = -5; j <= m - 6; j++) s = s * 0.99f + a[i * m + j + 5] * x[j + 5];"
    ),
    "strided_index": GUARDED.format(
        "for (int j = 0; j < m / 2; ++j) s = s * 0.99f + a[i * m + j] * x[2 * j] - x[2 * j + 1];"
    ),
    "long_step": GUARDED.format(LOOP.replace("++j", "j += 2")),
    "downwards": GUARDED.format(
        "for (long j = m - 1; j >= 0; j--) s = s * 0.99f + a[i * m + j] * x[m - 1 - j];"
    ),
    "unsigned_counter": GUARDED.format(LOOP.replace("int j", "size_t j")),
    "counter_read_later": GUARDED.format(f"int j; {LOOP.replace('int j', 'j')} s += j;"),
    "local_index": GUARDED.format(
        "const float *row = a + i * m, *v = x;"
        "for (int j = 0; j < m; ++j) { int back = m - j, k = back - 1; s += row[j] * v[k]; }"
    ),
    "guard_that_looks_uniform": f"if ((char)i - (short)i || i >= n) return; {LOOP} y[i] = s;",
    "vector_elements": GUARDED.format(
        "const float4 *v = (const float4 *)&x[0];"
        "for (int j = 0; j < m / 4; ++j) { float4 u = v[j]; s += a[i * m + j] * u.x - v[j].w; }"
    ),
    "macros_and_pragma": GUARDED.format(
        "\n#pragma unroll 4\nfor (int j = 0; j < BOUND; ++j) // why\n"
        "s = s * 0.99f + scale(a[AT(i, j)]) * x[j];\n"
    ),
    "own_barrier": "__shared__ float all[320]; all[rank] = rank; __syncthreads();"
    + GUARDED.format(f"s = all[threads - 1 - rank]; {LOOP}")
    + "__syncthreads();",
}
MAIN = """
int main() {{
    // Whole and partial warps, more warps than planned for, and two dimensions.
    const dim3 blocks[] = {{dim3(64), dim3(50), dim3(160), dim3(16, 6)}};
    const int n = 170, lengths[] = {{0, 64, 150}};
    for (dim3 block : blocks) for (int m : lengths) {{
        float *a, *x, *y;
        cudaMalloc(&a, 4 * n * m + !m), cudaMalloc(&x, 4 * m + !m), cudaMalloc(&y, 4 * n);
        for (int k = 0; k < n * m; ++k) a[k] = k * 37 % 101;
        for (int k = 0; k < m; ++k) x[k] = k * 53 % 97;
        const int grid = n / (block.x * block.y) + 1;
        {launches}
    }}
}}
"""
PREAMBLE = """
#define PICK(a, b) b
#define BOUND PICK(100, m)
#define AT(row, column) ((row) * m + (column))
__device__ float scale(float value) { return 2 * value; }
void show(const char *name, float *y, int n) {
    if (cudaDeviceSynchronize() != cudaSuccess) exit(1);
    unsigned hash = 0;
    for (int k = 0; k < 4 * n; ++k) hash = hash * 31 + ((unsigned char *)y)[k];
    printf("%s %x\\n", name, hash);
    memset(y, 0, 4 * n);
}
"""


def random_body(seed):
    """Guards, jumps and outer loops in any nesting, around one loop to rewrite."""
    chance = random.Random(seed)

    def condition():
        bounds = [f"i {operator} {chance.randrange(170)}" for operator in "<>"]
        return chance.choice([*bounds, "i % 3", "m > 64", "blockIdx.x != 1", "s > 100", "i != 165"])

    def noise(in_loop):
        jump = chance.choice(["return", "s += 1", *["break", "continue"] * in_loop])
        return f"if (!({condition()})) {{ y[i] = s; {jump}; }}" * chance.randrange(2)

    def nest(depth, in_loop):
        if not depth:
            return f"\n{LOOP}\n"
        form = chance.choice(["if", "else", "for", "while"])
        inner = nest(depth - 1, in_loop or form in ("for", "while"))
        t = f"t{depth}"
        opening = {
            "if": f"if ({condition()})",
            "else": f"if ({condition()}) s -= 1; else",
            "for": f"for (int {t} = {chance.choice(['0', 'i / 100'])}; {t} < 2; ++{t})",
            "while": f"int {t} = 0; while ({t}++ < 1 + !({condition()}))",
        }[form]
        return f"{noise(in_loop)} {opening} {{ {inner} }} {noise(in_loop)}"

    return f"if (i >= n) return; {nest(chance.randint(1, 3), False)} y[i] = s;"


def program(bodies):
    kernels = "".join(
        f"__global__ void {name}(const float *a, const float *x, float *y, int n, int m) {{\n"
        "    const int threads = blockDim.x * blockDim.y;\n"
        "    const int rank = threadIdx.x + threadIdx.y * blockDim.x;\n"
        "    const int i = blockIdx.x * threads + rank;\n"
        f"    float s = 0;\n    {body}\n}}\n"
        for name, body in bodies.items()
    )
    launches = "\n".join(
        f'{name}<<<grid, block>>>(a, x, y, n, m); show("{name} ", y, n);' for name in bodies
    )
    return PREAMBLE + kernels + MAIN.format(launches=launches)


ALL = BODIES | {f"random{seed}": random_body(seed) for seed in range(25)}
NO_ROWS = {"long_step", "downwards"}
# The same with the sum in memory, which a register then holds.
IN_MEMORY = {
    name: body.replace("s = s * 0.99f", "y[i] = y[i] * 0.99f").replace("y[i] = s;", "y[i] += s;")
    for name, body in list(ALL.items())[:28:2]
    if "s = s * 0.99f" in body and name not in NO_ROWS
}
FAMILIES = {
    "warps": ALL,
    "preload": ALL,
    "blocks": ALL,
    "rows": {name: body for name, body in ALL.items() if name not in NO_ROWS},
    "register+rows+preload": IN_MEMORY,
    "register+warps": IN_MEMORY,
}


@pytest.fixture(scope="module")
def bodies():
    return ALL | {f"{name}_in_memory": body for name, body in IN_MEMORY.items()}


@pytest.fixture(scope="module")
def rewritten(plan_of, bodies):
    """The program in which each kernel has one of these rewrites that is meant for it."""
    source, plan = plan_of(program(bodies), SMALL_GPU)
    found = {(rewrite.kernel, rewrite.kind): rewrite for rewrite in reversed(plan.rewrites)}

    def of_kinds(*kinds):
        chosen = {}
        for kind in kinds:
            for name in FAMILIES[kind]:
                name += "_in_memory" * kind.startswith("register")
                assert (name, kind) in found, [r for r in plan.refusals if r.kernel == name]
                assert "in a register" in found[name, kind].setting or "register" not in kind
                chosen.setdefault(name, []).append(found[name, kind])
        in_turn = (ways[number % len(ways)] for number, ways in enumerate(chosen.values()))
        return apply(source, in_turn)[source.files[0]]

    return of_kinds


@pytest.fixture(scope="module")
def original(emulate, bodies):
    done = emulate(program(bodies))(EMULATOR_STATISTICS="1")
    assert done.returncode == 0, done.stderr
    return done


def statistics(done):
    return [
        int(number) for number in re.search(r"barriers (\d+) shared (\d+)", done.stderr).groups()
    ]


@pytest.mark.parametrize(
    "kinds",
    [["warps", "register+warps"], ["preload"], ["rows", "register+rows+preload"]],
    ids=" ".join,
)
def test_rewritten_kernels_give_the_same_bytes(kinds, rewritten, original, emulate):
    run = emulate(rewritten(*kinds))
    for order in ({}, {"REVERSE_THREADS": "1"}):
        done = run(EMULATOR_STATISTICS="1", **order)
        assert done.returncode == 0, done.stdout[-100:] + done.stderr
        assert done.stdout == original.stdout
    assert statistics(done)[0] > 1000 + statistics(original)[0]


def test_block_throttling_changes_only_the_launches(rewritten, bodies, original, emulate):
    text = rewritten("blocks")
    assert program(bodies).partition("int main")[0] in text
    done = emulate(text)(EMULATOR_STATISTICS="1")
    assert done.stdout == original.stdout
    # The least multiple of 256 at which two blocks, each 1 KiB more, exceed 16 KiB.
    assert statistics(done) == [statistics(original)[0], 7424]


def test_the_emulator_catches_the_faults_that_rewrites_must_not_have(plan_of, emulate):
    source, plan = plan_of(program({"guard": BODIES["guard"]}), SMALL_GPU, ["preload"])
    text = apply(source, plan.rewrites)[source.files[0]]
    for sound, faulty in (
        ("if (pp_together)", 'if (pp_together || getenv("DIVERGE"))'),
        (
            "pp_slot < pp_count; pp_slot +=",
            'pp_slot < (getenv("OVERRUN") ? 64 : pp_count); pp_slot +=',
        ),
        ("__syncthreads();", 'if (!getenv("RACE")) __syncthreads();'),
    ):
        assert sound in text
        text = text.replace(sound, faulty, 1)
    run = emulate(text)
    assert run().returncode == 0
    assert "divergent barrier" in run(DIVERGE="1").stderr
    assert "heap-buffer-overflow" in run(OVERRUN="1").stderr
    assert run(RACE="1").stdout != run().stdout


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not on PATH")
def test_nvcc_compiles_the_rewrites(rewritten, tmp_path):
    (tmp_path / "new.cu").write_text(
        "#include <cstdio>\n#include <cstring>\n" + rewritten(*FAMILIES)
    )
    subprocess.run(["nvcc", "-ptx", "new.cu"], cwd=tmp_path, check=True)


@pytest.mark.skipif(not visible_gpus(), reason="needs an NVIDIA GPU")
@pytest.mark.parametrize("kind", FAMILIES)
def test_on_a_gpu_the_rewrites_are_equal_and_pass_the_sanitizer(kind, rewritten, bodies, on_a_gpu):
    on_a_gpu(program(bodies), rewritten(kind))
