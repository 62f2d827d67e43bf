"""Each tool's trace of one small run. The headers are those of real files."""

import gzip
import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from phasepoint.formats.launches import kineto, read_trace, times_as_in
from phasepoint.support.errors import InputError

GEMM = "void gemm<float, 2>(float*, int)"
# Name, start, duration and blocks of 128 threads, in the host's order. The third starts early.
RUN = [
    (GEMM, 1000, 7000, 40),
    ("sum", 9000, 2000, 1),
    (GEMM, 8500, 65000, 8),
    ("sum", 80000, 3000, 1),
]
BY_START = sorted(enumerate(RUN), key=lambda pair: pair[1][1])
EPOCH = 12073517721430385


def table(header, row, above=""):
    return above + "".join(f"{line}\n" for line in [header, *(row(n, *k) for n, k in BY_START)])


def pytorch(**more):
    events = [{"ph": "X", "cat": "gpu_memcpy", "name": "Memcpy HtoD", "ts": 0.1, "dur": 0.5}] + [
        {
            **{"ph": "X", "cat": "kernel", "name": name, "ts": start / 1000, "dur": ns / 1000},
            "args": {"device": 0, "correlation": n, "grid": [blocks, 1, 1], "block": [64, 2, 1]},
        }
        for n, (name, start, ns, blocks) in BY_START
    ]
    return json.dumps({"schemaVersion": 1, "traceEvents": events, **more}, indent=1)


PLAIN = "kernel,blocks,threads,gpu_ns\n" + "".join(f'"{k}",{b},128,{ns}\n' for k, _, ns, b in RUN)
TEXTS = {
    "plain": PLAIN,
    "pytorch": pytorch(),
    "cuda_gpu_trace": table(
        "Start (ns),Duration (ns),CorrId,GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Bytes (MB),Device,Name\n"
        "100,500,1,,,,,,,0.786,NVIDIA L20 (0),[CUDA memcpy Host-to-Device]",
        lambda n, k, at, ns, b: f'{at},{ns},{n + 9},{b},1,1,64,2,1,,NVIDIA L20 (0),"{k}"',
        above="\nProcessing [a.sqlite] with [cuda_gpu_trace.py]... \n",
    ),
    "cuda_kern_exec_trace": table(
        "API Start (us),Kernel Start (us),Kernel Dur (us),PID,DevId,GridXYZ,BlockXYZ,Kernel Name",
        lambda n, k, at, ns, b: f'{n / 9},{at / 1e3},{ns / 1e3},5,0,{b:4} 1 1, 128    1    1,"{k}"',
    ),
    "rocprof": table(
        "Index,KernelName,gpu-id,pid,grd,wgr,DispatchNs,BeginNs,EndNs",
        lambda n, k, at, ns, b: f'{n},"{k}",2,5,{128 * b},128,1,{EPOCH + at},{EPOCH + at + ns}',
    ),
    "rocprofv3": table(
        '"Kind","Agent_Id","Dispatch_Id","Kernel_Name","Start_Timestamp","End_Timestamp",'
        '"Grid_Size_X","Grid_Size_Y","Grid_Size_Z"',
        lambda n, k, at, ns, b: f'"K","Agent 2",{n},"{k}",{EPOCH + at},{EPOCH + at + ns},64,2,{b}',
    ),
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "trace").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_trace(tmp_path / "trace")

    return read


def database(path, gpus=(0,), script=""):
    with closing(sqlite3.connect(path)) as made, made:
        made.executescript(
            "create table StringIds (id integer primary key, value text);"
            'create table CUPTI_ACTIVITY_KIND_KERNEL (start, "end", deviceId, correlationId, '
            f"demangledName, gridX, blockX, gridId); {script}"
        )
        made.executemany("insert into StringIds values (?, ?)", enumerate(k for k, *_ in RUN))
        made.executemany(
            "insert into CUPTI_ACTIVITY_KIND_KERNEL values (?, ?, ?, ?, ?, ?, 128, ?)",
            [(at, at + ns, gpu, n, n, b, n + 1) for n, (_, at, ns, b) in BY_START for gpu in gpus],
        )
    return path


def assert_is_the_run(trace):
    assert trace.markers() == [GEMM, "sum", GEMM, "sum"]
    assert trace.kernels.tolist() == [0, 1, 0, 1]
    assert trace.times.tolist() == [7000, 2000, 65000, 3000]
    assert trace.threads.tolist() == [5120, 128, 1024, 128]


@pytest.mark.parametrize("tool", TEXTS)
def test_launches_come_in_the_hosts_order_without_copies(read, tool):
    assert_is_the_run(trace := read(TEXTS[tool]))
    assert trace.copies_ns == (500 if tool in ("pytorch", "cuda_gpu_trace") else None)
    assert_is_the_run(read(gzip.compress(f"\ufeff{TEXTS[tool]}".replace("\n", "\r\n").encode())))


def test_kernels_that_share_a_call_are_a_graphs(read):
    assert not read(TEXTS["pytorch"]).in_graph.any()
    replayed = TEXTS["pytorch"].replace('"correlation": 3', '"correlation": 2')
    assert read(replayed).in_graph.tolist() == [False, False, True, True]


def test_a_database_is_read_and_its_gpus_come_in_turn(tmp_path):
    assert_is_the_run(read_trace(database(tmp_path / "one?.sqlite")))
    two = read_trace(database(tmp_path / "two.sqlite", gpus=(3, 1)))
    assert two.devices == {"1": slice(0, 4), "3": slice(4, 8)}
    assert two.times.tolist() == [7000, 2000, 65000, 3000] * 2


def test_events_may_span_the_pieces_in_which_json_is_read(read, monkeypatch):
    for size in range(45, 60):
        monkeypatch.setattr(kineto, "_CHUNK", size)
        assert_is_the_run(read(TEXTS["pytorch"]))


@pytest.mark.parametrize(
    "text",
    [
        PLAIN.rstrip(),
        PLAIN.replace(",40,", ",4.000E+01,"),
        TEXTS["rocprof"].replace("5\n", "5.0\n").replace('",2,5,5120', '",2.0,5,"5,120"'),
        f"My run\n\n{PLAIN}\n,,,\n# checked\nTotal,,,77000\n",
        PLAIN.replace("kernel,blocks", "Kernel Name, Blocks").replace("65000", '"65,000.0"'),
        "kernel;blocks;gpu_us\n"
        + "".join(f"{k};{128 * b};{ns // 1000},0\n" for k, _, ns, b in RUN),
    ],
)
def test_a_table_may_have_been_through_a_spreadsheet(read, text):
    assert_is_the_run(read(text))


@pytest.mark.parametrize("tool", TEXTS)
def test_a_trace_that_is_cut_within_a_row_is_refused(read, tool):
    text = TEXTS[tool]
    for end in [*np.random.default_rng(0).integers(1, len(text) - 1, 25), len(text) - 2]:
        if tool == "pytorch" or "\n" not in text[end - 1 : end + 1]:
            with pytest.raises(InputError):
                read(text[:end])
    with pytest.raises(InputError, match="cut short"):
        read(gzip.compress(text.encode())[:-9])


def test_a_database_that_lacks_pages_or_kernels_is_refused(tmp_path, read):
    spare = "create table later as select zeroblob(20000)"
    with pytest.raises(InputError, match="cut short"):
        read(database(tmp_path / "a", script=spare).read_bytes()[:-4096])
    graphs = "create table CUPTI_ACTIVITY_KIND_GRAPH_TRACE as select 1"
    with pytest.raises(InputError, match="--cuda-graph-trace=node"):
        read_trace(database(tmp_path / "b", script=graphs))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("kernel,gpu_ns\n", "no kernel launches"),
        ("kernel,time\nk,5\n", "no column gpu_ns"),
        ("kernel,gpu_ns\nk,5\n\nk,soon\n", "line 4: gpu_ns is 'soon'"),
        ("kernel,gpu_ns\nk,5\nk,0\n", "line 3: gpu_ns is '0'"),
        ("kernel,gpu_ns\nk,5\nk,\n", "line 3: gpu_ns is ''"),
        ("kernel;gpu_ns\nk;1.234\n", "may mean 1.234 or 1234"),
        ("slice,kernel,gpu_ns\n0,k,5\n2,k,5\n", "rows may be missing"),
        ('"Name","Calls","TotalDurationNs"\n"k",3,50\n', "totals or counters"),
        ("Kernel_Name,Start_Timestamp,End_Timestamp\nk,1.6E+14,1.7E+14\n", "by a spreadsheet"),
        (TEXTS["rocprof"].replace('",2,', '",#REF!,', 1), "line 2: gpu-id is '#REF!'"),
        (pytorch(INFO=["CUPTI stopped early? = 1"]), "buffers filled up"),
        ('{"traceEvents": [{"cat": "cpu_op"}]}', "ProfilerActivity.CUDA"),
        ("NVIDIA Tegra Profiler Report 1.\n", "nsys export"),
    ],
)
def test_a_bad_trace_gets_a_message_with_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_runs_are_matched_by_each_kernels_calls(read):
    first = read("kernel,gpu_ns\na,1\nb,2\na,3\nb,4\n")
    raced = read("kernel,gpu_ns\nb,20\na,10\na,30\nb,40\n")
    assert times_as_in(first, raced).tolist() == [10, 20, 30, 40]
    with pytest.raises(InputError, match=r"3 launches, 1 of them of b, .* cut short"):
        times_as_in(first, read("kernel,gpu_ns\na,1\nb,2\na,3\n"))
