"""Two-dimensional blocks, called functions and templates give the original's bytes too."""

import shutil
import subprocess

import pytest
from phasepoint.companions.optimize.edits import apply
from phasepoint.host.gpus import visible_gpus

LOOP = "for (int k = 0; k < m; ++k)"
OWN = "c[i * n + j]"
PRODUCT = f"{LOOP} {OWN} = {OWN} * 0.99f + a[i * m + k] * b[k * n + j];"
INSIDE = "if (i < n && j < n)"
FUNCTIONS = f"""
__device__ int at(int row, int column, int width) {{ return row * width + column; }}
__device__ void later(const float *a, const float *b, float *c, int i, int j, int n, int m);
namespace math {{
template <class T> __host__ __device__ inline
void dot(T *sum, const T *row, const T *column, int stride, int m) {{
    {LOOP} sum[0] = sum[0] * T(0.99) + row[k] * column[k * stride];
}}
}}
__device__ void guarded(const float *a, const float *b, float *c, int i, int j, int n, int m) {{
    if (j >= n) return;
    math::dot(&{OWN}, a + i * m, b + j, n, m);
}}
"""
# `a` and `b` have exactly n × m elements and `c` n × n, so that any access too far is caught.
BODIES = {
    "product": f"{INSIDE} {PRODUCT}",
    "transposed": f"{INSIDE} {LOOP} {OWN} += a[i * m + k] * a[j * m + k] + {OWN} / 64;",
    "both_ways": f"{INSIDE} {LOOP} {OWN} += a[i*m+k] * b[j*m+k] - b[i*m+k] * a[j*m+k];",
    "downwards": f"{INSIDE} {PRODUCT.replace(LOOP, 'for (int k = m - 1; k > 2; k = k - 1)')}",
    "early_return": f"if (i >= n) return; if (j >= n || i == 20) return; {PRODUCT}",
    "triangle": f"if (i < n && j <= i) {PRODUCT}",
    "repeated": f"{INSIDE} for (int t = 0; t < 1 + (j == 3); ++t) {{ {PRODUCT} {OWN} += t; }}",
    # Where the loop makes no pass, the element is out of bounds.
    "no_pass": f"if (m && (i >= n || j >= n)) return; {PRODUCT}",
    "local_index": f"{INSIDE} {LOOP} {{ int own = i * n + j, p = i * m + k; c[own] += a[p]; }}",
    "moved_pointers": f"if (i >= n || j >= n) return; a += i * m; c += i * n; {LOOP} c[j] += a[k];",
    "index_function": f"{INSIDE} {LOOP} c[at(i, j, n)] += a[at(i, k, m)] * b[at(k, j, n)];",
    "two_elements": f"if (i < n && j < n / 2) {LOOP} {{"
    "c[i * n + 2 * j] += a[i * m + k]; c[i * n + 2 * j + 1] -= c[i * n + 2 * j] / 8; }",
    "members": "float4 *v = (float4 *)c; const int own = i * (n / 4) + j;"
    f"if (i < n && j < n / 4) {LOOP} {{ v[own].x += a[i * m + k]; v[own].z += b[k * n + j]; }}",
    "called": f"{INSIDE} math::dot(&{OWN}, a + i * m, b + j, n, m);",
    "two_calls": f"if (i < n) guarded(a, b, c, i, j, n, m); {INSIDE} later(b, a, c, i, j, n, m);",
}
INDICES = "int i = blockIdx.y * blockDim.y + threadIdx.y, j = blockIdx.x * 12 + threadIdx.x;"
KERNELS = "".join(
    f"__global__ void {name}(const float *a, const float *b, float *c, int n, int m) {{\n"
    f"    {INDICES}\n    {body}\n}}\n"
    for name, body in BODIES.items()
)
LAUNCHES = "\n".join(
    f'{name}<<<grid, block>>>(a, b, c, n, m); show("{name}", c, n);' for name in BODIES
)
PROGRAM = f"""{FUNCTIONS}{KERNELS}
__device__ void later(const float *a, const float *b, float *c, int i, int j, int n, int m) {{
    {PRODUCT}
}}
template <class T, int SCALE> __global__ void generic(const T *a, const T *b, T *c, int n, int m) {{
    {INDICES}
    {INSIDE} {{ {PRODUCT.replace("0.99f", "T(0.99) / SCALE")} math::dot(&{OWN}, a, b + j, n, m); }}
}}
template <class T> void show(const char *name, T *c, int n) {{
    if (cudaDeviceSynchronize() != cudaSuccess) exit(1);
    unsigned hash = 0;
    for (size_t k = 0; k < n * n * sizeof(T); ++k) hash = hash * 31 + ((unsigned char *)c)[k];
    printf("%s %x\\n", name, hash);
    memset(c, 0, n * n * sizeof(T));
}}
template <class T> void fill(T *values, int count, int seed) {{
    for (int k = 0; k < count; ++k) values[k] = k * seed % 101 / T(7);
}}
int main() {{
    const int n = 36, lengths[] = {{0, 32, 70}};
    for (int m : lengths) {{
        float *a, *b, *c;
        double *d, *e, *f;
        cudaMalloc(&a, 4 * n * m + !m), cudaMalloc(&b, 4 * n * m + !m), cudaMalloc(&c, 4 * n * n);
        cudaMalloc(&d, 8 * n * m + !m), cudaMalloc(&e, 8 * n * m + !m), cudaMalloc(&f, 8 * n * n);
        fill(a, n * m, 37), fill(b, n * m, 53), fill(d, n * m, 37), fill(e, n * m, 53);
        // Neither side divides the other, or a tile.
        const dim3 block(12, 5), grid(4, 8);
        {LAUNCHES}
        generic<float, 1><<<grid, block>>>(a, b, c, n, m); show("float", c, n);
        generic<double, 2><<<grid, block>>>(d, e, f, n, m); show("double", f, n);
        product<<<dim3(3, 12), dim3(12, 3)>>>(a, b, c, n, m); show("another shape", c, n);
    }}
}}
"""
KINDS = ["register", "tiles", "register+tiles"]


@pytest.fixture(scope="module")
def rewritten(plan_of):
    source, plan = plan_of(PROGRAM, kinds=["register", "tiles"])

    def of_kind(kind):
        chosen = {rewrite.kernel: rewrite for rewrite in plan.rewrites if rewrite.kind == kind}
        assert chosen.keys() == {*BODIES, "generic"}, plan.refusals
        held = {name for name, rewrite in chosen.items() if "in a register" in rewrite.setting}
        assert held == (chosen.keys() if "register" in kind else set()), plan.refusals
        return apply(source, chosen.values())[source.files[0]]

    return of_kind


@pytest.fixture(scope="module")
def original(emulate):
    done = emulate(PROGRAM)()
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("kind", KINDS)
def test_rewritten_products_give_the_same_bytes(kind, rewritten, original, emulate):
    run = emulate(rewritten(kind))
    for order in ({}, {"REVERSE_THREADS": "1"}):
        done = run(EMULATOR_STATISTICS="1", **order)
        assert done.stdout == original, done.stderr
    assert (int(done.stderr.split()[1]) > 3000) == ("tiles" in kind)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not on PATH")
def test_nvcc_compiles_rewritten_products(rewritten, tmp_path):
    (tmp_path / "new.cu").write_text("#include <cstdio>\n" + rewritten("register+tiles"))
    subprocess.run(["nvcc", "-ptx", "new.cu"], cwd=tmp_path, check=True)


@pytest.mark.skipif(not visible_gpus(), reason="needs an NVIDIA GPU")
@pytest.mark.parametrize("kind", KINDS)
def test_on_a_gpu_the_products_are_equal_and_pass_the_sanitizer(kind, rewritten, on_a_gpu):
    on_a_gpu(PROGRAM, rewritten(kind))
