import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from phasepoint.companions.optimize.affine import Form, Role
from phasepoint.companions.optimize.hardware import Hardware

HEAD = """
struct Holder { float *p; };
union Either { float f; int whole; };
__device__ void wait() { __syncthreads(); }
__device__ void change(float *p) { p[0] = 1; }
__device__ void bump(int &j) { ++j; }
__device__ void elsewhere();
#define WHEN(c) if (c)
#define THEN(one, other) one; other
#define X(j) x[j]
"""
LOOP = "for (int j = 0; j < n; ++j)"
SUM = "s += a[i * n + j] * x[j];"
ALL = ("warps", "preload", "blocks")
BARRIERS, PRELOAD = ALL[:2], ALL[1:2]
ROWS, HELD = ["rows"], ["register"]
REFUSED = {
    "written": (f"{LOOP} {SUM} x[i] = s;", PRELOAD, "x may be written"),
    "written_by_copy": (f"float *w = x + 1; {LOOP} {SUM} w[i]++;", PRELOAD, "x may be written"),
    "written_by_assigned": (f"float *w; w = x; {LOOP} {SUM} *w = s;", PRELOAD, "x may be written"),
    "written_by_callee": (f"{LOOP} {SUM} change(x);", PRELOAD, "x may be written"),
    "written_by_reference": (f"{LOOP} {SUM} float &r = x[0]; r = 1;", PRELOAD, "x may be written"),
    "written_atomically": (f"{LOOP} {SUM} atomicAdd(&x[0], s);", PRELOAD, "x may be written"),
    "pointer_in_struct": (f"{LOOP} {SUM} h.p[i] = s;", PRELOAD, "may alias x"),
    "conditional_read": (f"{LOOP} if (j < 9) {SUM}", PRELOAD, "is conditional"),
    "short_circuit": (f"{LOOP} s += j < 9 && x[j];", PRELOAD, "is conditional"),
    "breaks": (f"{LOOP} {{ if (s > 9) break; {SUM} }}", PRELOAD, "may skip reads"),
    "own_bound": (f"for (int j = 0; j < i; ++j) {SUM}", PRELOAD, "differ between threads"),
    "loaded_bound": (
        f"int *p = (int *)y; for (int j = 0; j < p[i + 1] - p[i]; ++j) {SUM}",
        PRELOAD,
        "differ between threads",
    ),
    "stale_bound": (
        f"int t = 0, u = t; t += i; for (int j = 0; j < t - u; ++j) {SUM}",
        PRELOAD,
        "differ between threads",
    ),
    "changed_bound": (f"n -= i; {LOOP} s += x[j];", PRELOAD, "differ between threads"),
    "indirect": (f"{LOOP} s += x[j + (int)y[0]];", PRELOAD, "depends on a value in memory"),
    "moving_pointer": (f"x += i; {LOOP} s += x[j];", PRELOAD, "depends on threadIdx.x"),
    "advancing_pointer": (f"{LOOP} {{ s += x[j]; x += 2; }}", PRELOAD, "depends on x"),
    "redirected_pointer": (f"x = y; {LOOP} s += x[j];", PRELOAD, "reads no element"),
    "read_in_macro": (f"{LOOP} s += X(j);", PRELOAD, "outside any macro"),
    "kept_reference": (f"{LOOP} {{ const float &r = x[j]; s += (&r)[1]; }}", PRELOAD, "reference"),
    "dynamic_shared": (f"extern __shared__ float t[]; {LOOP} {SUM} t[0] = s;", PRELOAD, "t may"),
    "full_shared": (f"__shared__ float t[12200]; {LOOP} {SUM} t[0] = s;", PRELOAD, "48 KiB"),
    "counter_changed": (f"{LOOP} {{ {SUM} j += i; }}", ALL, "only its header changes"),
    "counter_passed": (f"{LOOP} {{ {SUM} bump(j); }}", ALL, "only its header changes"),
    "has_barrier": (f"{LOOP} {{ {SUM} __syncthreads(); }}", BARRIERS, "barrier of its own"),
    "calls_barrier": (f"{LOOP} {{ {SUM} wait(); }}", BARRIERS, "barrier of its own"),
    "returns": (f"{LOOP} {{ {SUM} if (s > 9) return; }}", BARRIERS, "may return"),
    "in_switch": (f"switch (i) {{ case 1: {LOOP} {SUM} }}", BARRIERS, "switch"),
    "guard_in_macro": (f"WHEN(i < n) {LOOP} {SUM}", BARRIERS, "macro"),
    "body_in_macro": (f"{LOOP} THEN(s += a[i * n + j], y[0]++);", ALL[:1], "macro"),
    "unseen_callee": (f"elsewhere(); {LOOP} {SUM}", ALL, "calls elsewhere"),
    "assembly": (f'asm("exit;"); {LOOP} {SUM}', ALL, "inline assembly"),
    "jumps": (f"if (i) goto end; {LOOP} {SUM} end:;", ALL, "goto"),
    "spins": (f"while (*(volatile float *)y) {{}}\n{LOOP} {SUM}", ALL, "wait for each other"),
    "locks": (f"if (atomicCAS((int *)y, 0, 1)) s = 1; {LOOP} {SUM}", ALL, "wait for each other"),
    "unparsed": (f"{LOOP} {SUM} s += nonsense;", ALL, "cannot be parsed"),
    "device_only": (f"\n#ifdef __CUDA_ARCH__\nx[0] = 1;\n#endif\n{LOOP} {SUM}", PRELOAD, "written"),
    "rows_written": (f"{LOOP} a[i * n + j] *= a[i * n + j];", ROWS, "a may be written"),
    "rows_conditional": (f"{LOOP} if (j < i) {SUM}", ROWS, "is conditional"),
    "rows_ragged": (f"for (int j = 0; j < i; ++j) {SUM}", ROWS, "differ between threads"),
    "rows_coalesced": (f"{LOOP} s += a[j * n + i] + a[i + j];", ROWS, "do not walk rows"),
    "rows_with_gaps": (f"{LOOP} s += a[i * n + 2 * j];", ROWS, "do not walk rows"),
    "rows_that_move": (f"int r = i; {LOOP} {{ s += a[r * n + j]; ++r; }}", ROWS, "depends on r"),
    "rows_looked_up": (f"{LOOP} s += a[(int)x[j] * n + j];", ROWS, "a value in memory"),
    "tiles_of_a_line": (f"{LOOP} {SUM}", ["tiles"], "not shared by the rows or the columns"),
    "update_conditional": (f"{LOOP} if (j < i) y[i] += x[j];", HELD, "is conditional"),
    "update_skipped": (f"{LOOP} {{ if (x[j]) continue; y[i] += 1; }}", HELD, "may skip"),
    "update_left": (f"{LOOP} {{ y[i] += 1; if (x[j]) return; }}", HELD, "may skip"),
    "update_seen": (f"{LOOP} {{ y[i] += 1; wait(); }}", HELD, "may look at memory"),
    "update_and_atomic": (f"{LOOP} {{ y[i] += 1; atomicAdd(a, 1); }}", HELD, "may look at"),
    "update_and_walk": (f"{LOOP} y[i] += y[j];", HELD, "may use the same element"),
    "update_and_neighbour": (f"{LOOP} y[i] += y[i + 1];", HELD, "other threads may share"),
    "update_in_bound": ("for (int j = 0; j < y[i]; ++j) y[i] -= 1;", HELD, "the same element"),
    "update_by_copy": (f"float *p = y + i; {LOOP} {{ y[i] += 1; change(p); }}", HELD, "p on line"),
    "update_by_reference": (f"float &r = y[i]; {LOOP} y[i] += r;", HELD, "r on line"),
    "update_by_either": (f"float *p = n ? y : a; {LOOP} y[i] += p[i];", HELD, "p on line"),
    "update_by_address": (f"{LOOP} {{ y[i] += 1; change(&y[i]); }}", HELD, "may reach y"),
    "update_by_struct": (f"{LOOP} y[i] += h.p[j];", HELD, "may alias y"),
    "update_as_integer": (f"{LOOP} y[i] += ((int *)y)[i];", HELD, "the same element"),
    "update_of_all": (f"{LOOP} y[0] += x[j];", HELD, "other threads may share"),
    "update_of_pairs": (f"{LOOP} y[i / 2] += x[j];", HELD, "other threads may share"),
    "update_of_blocks": (f"{LOOP} y[threadIdx.x] += x[j];", HELD, "other threads may share"),
    "update_scattered": (f"int k = x[i]; {LOOP} y[k] += 1;", HELD, "depends on a value"),
    "update_of_union": (
        f"Either *e = (Either *)y; {LOOP} e[i].f += e[i].whole;",
        HELD,
        "plain use",
    ),
    "test_with_effect": ("for (int j = 0; j < n--; ++j) y[i] += 1;", HELD, "side effect"),
    "no_reuse": (f"{LOOP} s += a[(j * n + i) * 32];", ("warps", "blocks"), "comes back"),
}
ALLOCATE = "float *a, *x, *y; cudaMalloc(&a, 4); cudaMalloc((void **)&x, 4); cudaMalloc(&y, 4);"


LAUNCH = "<<<9, 256>>>"
WRAPPER = f"void go(float *p, float *q, float *r, ...) {{ k{LAUNCH}(p, q, r, 9, Holder()); }}\n"


def kernel(name, body, x="float *x", element="float"):
    return (
        f"__global__ void {name}({element} *a, {x}, float *y, int n, Holder h) {{\n"
        f"int i = blockIdx.x * blockDim.x + threadIdx.x; float s = 0;\n{body}\ny[i] += s; }}\n"
    )


def main(*names, before=ALLOCATE, block="256", arguments="a, x, y"):
    launches = "".join(f"{name}<<<9, {block}>>>({arguments}, 9, Holder());\n" for name in names)
    return f"int main() {{ {before}\n{launches}}}\n"


@pytest.fixture(scope="module")
def refused(plan_of):
    kernels = "".join(kernel(f"k_{name}", body) for name, (body, _, _) in REFUSED.items())
    return plan_of(HEAD + kernels + main(*(f"k_{name}" for name in REFUSED)))


@pytest.mark.parametrize("name", REFUSED)
def test_an_unsafe_loop_is_left_alone_with_its_line_and_reason(name, refused):
    source, plan = refused
    _, kinds, reason = REFUSED[name]
    for rewrite in (r for r in plan.rewrites if r.kernel == f"k_{name}"):
        assert "in a register" not in rewrite.setting or kinds != HELD
        assert not {*rewrite.kind.split("+")} & {*kinds} - {"register"}
    for kind in kinds:
        refusal = [r for r in plan.refusals if (r.kernel, r.kind) == (f"k_{name}", kind)][-1]
        assert reason in refusal.reason
        assert "for (" in source.text.split("\n")[refusal.line - 1]


@pytest.mark.parametrize(
    ("x", "host", "reason"),
    [
        ("float *x", main("k", before=ALLOCATE + "(void)x;"), None),
        ("float *x", main("k").replace(LAUNCH, "<< <9, 256>> >"), None),
        ("float *x", main("k", before=ALLOCATE + "{ int k = 0; ++k; }"), None),
        ("float *__restrict__ x", "", None),
        ("float *x", "", "y is written and may alias x"),
        ("float *x", main("k", arguments="a, y + 4, y"), "passes y as both"),
        ("float *__restrict__ x", main("k", arguments="a, y, y"), "passes y as both"),
        ("float *x", main("k", before=ALLOCATE + "x = y;"), "may alias"),
        ("float *x", main("k", before=ALLOCATE + "float *z = y;", arguments="a, z, y"), "both"),
        ("float *x", main("k", before=ALLOCATE + "auto other = k;"), "may alias"),
        ("float *x", main("k", before=ALLOCATE + "cudaFuncSetAttribute(k, 0, 0);"), None),
        ("float *x", main("k", before=ALLOCATE + "x = 0;", arguments="a, &x[2], y"), None),
        ("float *x", WRAPPER + f"int main() {{ {ALLOCATE} go(a, x, y); go(a, y, x); }}", None),
        ("float *x", WRAPPER + f"int main() {{ {ALLOCATE} go(a, x, y); go(a, y, y); }}", "both"),
        ("float *x", WRAPPER + f"int main() {{ {ALLOCATE} go(a, x, y); auto f = go; }}", "alias"),
        ("float *x", WRAPPER.replace("{", "{ q = r;") + main("go").replace(LAUNCH, ""), "traced"),
        ("float *x", WRAPPER + f"void library() {{ {ALLOCATE} go(a, x, y); }}", "not static"),
    ],
)
def test_preloading_needs_proof_that_nothing_aliases(x, host, reason, plan_of):
    _, plan = plan_of(HEAD + kernel("k", f"{LOOP} {SUM}", x) + host, kinds=PRELOAD)
    assert len(plan.rewrites) == (reason is None)
    assert all(reason in refusal.reason for refusal in plan.refusals)


@pytest.mark.parametrize(
    ("body", "arguments", "marked"),
    [
        ("s = a[i] + x[i];", "a, x, y", "a, x, y __restrict__"),
        ("s = fminf(a[i] + x[i], INFINITY);", "a, a, y", "a, x, y __restrict__"),
        ("s = a[i] + x[i];", "a, y, y", "a __restrict__"),
        ("y[i] = a[i]; wait(); s = y[i ^ 1];", "a, x, y", "a, x __restrict__"),
        ("s = h.p[i];", "a, x, y", None),
        (f"{LOOP} y[0] += x[j];", "a, x, y", None),
    ],
)
def test_only_pointers_that_nothing_aliases_are_marked(body, arguments, marked, plan_of):
    _, plan = plan_of(HEAD + kernel("k", body) + main("k", arguments=arguments), kinds=HELD)
    assert [rewrite.setting for rewrite in plan.rewrites] == [marked] * bool(marked)


@pytest.mark.parametrize(
    ("body", "passed", "held"),
    [
        (f"{LOOP} x[i] += table[j];", "x", True),
        (f"{LOOP} x[i] += table[j];", "symbol()", False),
        (f"Holder own; own.p = x; {LOOP} x[i] += own.p[i];", "x", False),
    ],
)
def test_an_element_that_may_have_another_name_stays_in_memory(body, passed, held, plan_of):
    """The host may pass a variable's address, and __restrict__ allows copies of the pointer."""
    text = f"""{HEAD} __device__ float table[64]; float *symbol();
        __global__ void k(float *{"__restrict__" * ("own" in body)} x, int n) {{
            int i = blockIdx.x * blockDim.x + threadIdx.x; {body} }}
        int main() {{ {ALLOCATE} k<<<9, 256>>>({passed}, 9); }}"""
    _, plan = plan_of(text, kinds=HELD)
    assert [rewrite.setting for rewrite in plan.rewrites] == ["x in a register"] * held
    assert held or any("may alias x" in refusal.reason for refusal in plan.refusals)


@pytest.mark.parametrize(
    ("host", "widths"),
    [
        (main("k", block="rand()"), [256, 128, 512]),
        (main("k", "k").replace("256", "64", 1), [256, 64]),
    ],
)
def test_tiles_are_offered_for_each_likely_block(host, widths, plan_of):
    _, plan = plan_of(HEAD + kernel("k", f"{LOOP} {SUM}") + host, kinds=ROWS)
    assert [int(rewrite.setting.split()[-3]) for rewrite in plan.rewrites] == widths


def test_a_launch_whose_threads_already_race_is_named(plan_of):
    host = main("k", before=ALLOCATE + "dim3 block(32, 8);", block="block")
    _, plan = plan_of(HEAD + kernel("k", f"{LOOP} {SUM}") + host, kinds=[*PRELOAD, *HELD])
    assert not plan.rewrites
    assert all("8 threads along y" in refusal.reason for refusal in plan.refusals)


@pytest.mark.parametrize(
    ("element", "index", "hardware", "settings_found"),
    [
        # CO-Optimizer's own example: 1,024 lines against 256.
        ("float", "i * 4096 + j", Hardware(), ["8 turns"]),
        ("float", "i * n + j", Hardware(), ["8 turns"]),
        ("float", "(i << 12) + j", Hardware(), ["8 turns"]),
        ("float", "i * n + j", Hardware(cache_bytes=80 * 1024), ["2 turns", "2 per SM"]),
        ("float", "i * n + j", Hardware(cache_bytes=256 * 1024), []),
        ("float", "i * n + j", Hardware(warps_per_block=4), ["4 turns", "1 per SM"]),
        # A warp spans 6 lines of floats, 12 of doubles.
        ("float", "i * 6 + j", Hardware(), []),
        ("double", "i * 6 + j", Hardware(), ["2 turns", "2 per SM"]),
        ("float", "j * n + i", Hardware(), []),
        ("float", "i / 32 * n + j", Hardware(), []),
        # An H100 holds 8 such blocks: 2,048 lines against 1,866.
        ("float", "i * n + j", Hardware(238_848, 128, 32, 2048), ["2 turns", "7 per SM"]),
    ],
)
def test_throttling_is_sized_by_the_footprint(element, index, hardware, settings_found, plan_of):
    text = kernel("k", f"{LOOP} s += a[{index}];", element=element)
    host = main("k", arguments=f"({element} *)a, x, y")
    _, plan = plan_of(HEAD + text + host, hardware, ["warps", "blocks"])
    first = {rewrite.kind: rewrite.setting for rewrite in reversed(plan.rewrites)}
    assert sorted(first.values()) == sorted(settings_found)


EXPRESSIONS = st.recursive(
    st.sampled_from(["p", "q"]) | st.integers(0, 9).map(str),
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner),
    max_leaves=10,
)


@settings(derandomize=True, deadline=None)
@given(EXPRESSIONS, st.integers(-9, 9), st.integers(-9, 9))
def test_a_form_has_the_value_of_its_expression(expression, p, q):
    names = {name: Form.symbol(Role.UNIFORM, name) for name in "pq"}
    spelt = "".join(f"number({c})" if c.isdigit() else c for c in expression)
    form = eval(spelt, names | {"number": Form.number})
    values = {"p": p, "q": q}
    assert form.evaluate(lambda symbol: values[symbol.name]) == eval(expression, values)
    assert (form - form).constant == 0
