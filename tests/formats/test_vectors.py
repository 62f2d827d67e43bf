import gzip
import lzma
import re
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from phasepoint.formats.markers import read_markers
from phasepoint.formats.streams import Stream, write_npz
from phasepoint.formats.vectors import parse, read_streams, write_bb
from phasepoint.support.errors import InputError
from scipy.sparse import csr_array

PLAIN = "T:1:90 :3:10 \nT:2:5 \n"
COUNTS = [[90, 0, 10], [0, 5, 0]]
DIALECTS = {
    "gem5": PLAIN,
    "no blanks": "T:1:90:3:10\nT:2:5\n",
    "pairs in twos": "T:1:40:3:4 :1:50:3:6 \nT:2:5\n",
    "many blanks": "T : 1 : 90\t:3: 10\nT :2:5\n",
    "decimals": "T:1:90.0 :3:1e1 \nT:2:+5. \n",
    "CRLF and BOM": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "repeated id": "T:1:40 :3:10 :1:50 \nT:2:2 :2:3 \n",
    "exp-bbv": "T:3:10   :1:90   \nT:2:5   \n\n\n# Thread 1\n#   Total intervals: 2\n\n",
    "Pin": (
        "I: 0\nP: 7\nC: sum:dummy Command:./app\nG: app LowAddress: 0x400000\nM: 0x401000 1\n"
        "# Slice ending at 100\nT:1:90 :3:10 \nS: 0x401020 4 /bin/app 0x400000 + 0x1020 # a.c:3\n"
        "# Slice ending at 105\nT:2:5 \nDynamic instruction count 105\nSliceSize: 100\n"
        "Block id: 1 0x401000:0x40100a static instructions: 3\nEnd of bb\n"
    ),
    "XPU-Point buckets": (
        "M: SYS_init 1\n# Slice ending at kernel: ka call: 1\ntid0: T:1:40 :3:10 \ntid1: T\n"
        "tid7: T:1:50 :2:0 \nM: ka 1\n# Slice ending at kernel: kb call: 1\ntid3: T:2:5 \nM: kb 1\n"
    ),
    "XPU-Point joined": (
        "M: SYS_init 1\n# Slice ending at kernel ka count 1\nT:1:90 :3:10 \nM: ka 1\n"
        "# Slice ending at kernel SYS_exit count 1\nT:2:5 \nM: SYS_exit 1"
    ),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="in.bb"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        [stream] = read_streams(path)
        return stream.counts.toarray().tolist()

    return read


@pytest.mark.parametrize("chunk", [1, 2**21])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_same_counts(read, capsys, monkeypatch, dialect, chunk):
    monkeypatch.setattr(parse, "_CHUNK", chunk)
    assert read(DIALECTS[dialect]) == COUNTS
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("name", ["in.bb", "in.bb.gz"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress, lzma.compress])
def test_compression_goes_by_content(read, compress, name):
    assert read(compress(PLAIN.encode()), name) == COUNTS


@pytest.mark.parametrize(
    ("text", "counts", "warning"),
    [
        (PLAIN.rstrip(), COUNTS, "line 2: the last interval has no newline"),
        ("T:0:90 :2:10\nT:1:5\n", COUNTS, "1 was added to every id"),
        (f"T:7:90 :{2**64 - 1}:10\nT:{2**24 + 1}:5\n", COUNTS, "renumbered in order from 1 to 3"),
        (f"T:0:90 :{2**32}:10\nT:9:5\n", COUNTS, "renumbered"),
        (PLAIN + " T:1:1\n", COUNTS, "line 3: skipped"),
    ],
)
def test_what_is_mended_is_said(read, capsys, text, counts, warning):
    assert read(text) == counts
    assert warning in capsys.readouterr().err


def test_empty_intervals_keep_later_ones_in_place(read):
    assert read("T:1:1\nT\nT:1:0\nT:1:4\n") == [[1], [0], [0], [4]]


def test_a_slice_without_buckets_keeps_its_place(read):
    slices = [f"# Slice ending at kernel: k call: {call}\n" for call in (1, 2, 3)]
    assert read(f"{slices[0]}tid0: T:1:1\n{slices[1]}{slices[2]}tid0: T:1:3\n") == [[1], [0], [3]]


def test_a_line_of_several_mebibytes_is_read(read):
    assert read("T" + "".join(f":{block}:7 " for block in range(1, 400_001)) + "\n") == [
        [7] * 400_000
    ]


@pytest.mark.parametrize(
    "line",
    [
        *("T:1:5 :2", "T:1:5 :2:", "T:1:5 :", "T:1:5 x :2:1\n", "T:1:5x\n", "T:a:1\n", "T::1\n"),
        *(
            "T:1:-5\n",
            "T:-1:5\n",
            "T:1:nan\n",
            "T:1:1e999\n",
            "T:1:1_0\n",
            "T:1.5:2\n",
            "T:1:1,5\n",
        ),
        *(f"T:{2**64}:1\n", "T:1:5\0\0\n", "T:1:5T:1:5\n"),
    ],
)
def test_a_malformed_pair_names_file_and_line(read, line):
    with pytest.raises(InputError, match=r"in\.bb, line 3: expected :id:count"):
        read("# note\nT:1:1\n" + line)


def test_the_detail_build_of_nemu_is_refused(read):
    with pytest.raises(InputError, match=r"line 1: .*NEMU"):
        read("T:2147483648:2147483660:1:40 :2147483664:2147483680:2:60 \n")


@pytest.mark.parametrize("content", [b"", gzip.compress(b"", mtime=0), b"# only a note\n"])
def test_an_empty_profile_is_an_error(read, content):
    with pytest.raises(InputError, match="the profile is empty"):
        read(content, "in.bb.gz")


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress])
def test_a_damaged_archive_is_an_error(read, compress):
    whole = compress("".join(f"T:{n}:{n * n}\n" for n in range(1, 999)).encode())
    for damaged in (whole[:-4], whole[:500], whole[:12], whole[:30] + b"\xff" * 40 + whole[70:]):
        with pytest.raises(InputError, match="damaged"):
            read(damaged)


def test_joint_file_is_exact_and_repeatable(tmp_path):
    cpu = Stream("cpu", csr_array(np.array([[2**64 - 1, 0, 0], [0, 0, 0], [0, 1, 0]], np.uint64)))
    gpu = Stream("gpu", csr_array(np.array([[0, 5], [0, 0], [10, 0]], np.uint64)))
    write_npz(tmp_path / "vectors.npz", [cpu, gpu])
    write_bb(tmp_path / "a.bb.gz", [cpu, gpu])
    write_bb(tmp_path / "b.bb.gz", read_streams(tmp_path / "vectors.npz"))
    written = (tmp_path / "a.bb.gz").read_bytes()
    assert gzip.decompress(written) == b"T:1:18446744073709551615 :5:5 \nT\nT:2:1 :4:10 \n"
    assert written == (tmp_path / "b.bb.gz").read_bytes()
    assert written[4:8] == bytes(4), "the gzip header holds a time"


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(
        st.dictionaries(st.integers(1, 9), st.floats(0, 1e30) | st.integers(0, 10**25)), min_size=1
    )
)
def test_counts_are_rounded_as_float_rounds_them(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "property.bb"
    path.write_text("".join(f"T{''.join(f':{i}:{c} ' for i, c in r.items())}\n" for r in rows))
    counts = read_streams(path)[0].counts.toarray()
    assert counts.tolist() == [
        [float(row.get(block + 1, 0)) for block in range(counts.shape[1])] for row in rows
    ]


@pytest.mark.skipif(not shutil.which("valgrind"), reason="Valgrind is not on the PATH")
def test_a_real_profile_from_exp_bbv(tmp_path):
    path = tmp_path / "real.bb"
    flags = ["--tool=exp-bbv", "--interval-size=10000", f"--bb-out-file={path}"]
    subprocess.run(
        ["valgrind", *flags, "sort", __file__], cwd=tmp_path, capture_output=True, check=True
    )
    [stream] = read_streams(path)
    assert stream.slices == int(re.search(r"Total intervals: (\d+)", path.read_text())[1])
    assert stream.instructions() == pytest.approx(10000, rel=0.01)


def test_markers_from_a_list_or_from_xpupoint(tmp_path):
    path = tmp_path / "markers"
    for text in ("\ufeffka\r\n\r\nEXIT", DIALECTS["XPU-Point joined"]):
        path.write_text(text)
        assert read_markers(path) == ["ka", "EXIT"]
    for text in ("", DIALECTS["Pin"]):
        path.write_text(text)
        with pytest.raises(InputError, match="names no markers"):
            read_markers(path)
