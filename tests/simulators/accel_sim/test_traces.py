import lzma
import struct

import numpy as np
import pytest
from phasepoint.simulators.accel_sim import trace_file
from phasepoint.simulators.accel_sim.history import READ, WRITE
from phasepoint.simulators.accel_sim.kernels_list import Copy, read_list
from phasepoint.simulators.accel_sim.profile import from_traces
from phasepoint.simulators.accel_sim.scan import scan
from phasepoint.support.errors import InputError

WARP = [
    "0000 ffffffff 1 R1 IMAD.MOV.U32 2 R255 R255 0",
    "0010 0000000f 1 R5 LDG.E.64.SYS 1 R8 8 1 0x1070 8",
    "0020 00000005 0 STG.E.SYS 2 R4 R7 4 2 0x2004 -128",
    "0030 80000001 0 RED.E.ADD 2 R4 R7 4 0 0x0000000000003000 0x000000000000307c",
    "0040 00000000 1 R5 LDG.E.SYS 1 R8 4 1 0x0 0",
    "0050 ffffffff 1 R5 LDS.U 1 R8 4 1 0x80 4",
    "0060 00000001 1 R5 LD.E 1 R8 4 2 0x7fa646000010",
    "0070 00000001 1 R5 LD.E.U8 1 R8 1 2 0x4009",
    "c100 ffffffff 0 EXIT 0 0",
]
ACCESSES = [
    [0x20, 0xF000_0000, READ],
    [0x21, 0xF, READ],
    [0x40, 2, WRITE],
    [0x3F, 2, WRITE],
    [0x60, 0x8000_0001, READ | WRITE],
    [0x80, 4, READ],
]


def tracez(text, warps):
    """As the post-processing of Accel-Sim 2.0 writes it, with two frames for each warp."""
    zstd = trace_file.zstd
    words = zstd.train_dict([line.encode() for line in WARP * 40], 1024)
    data = text.partition("#BEGIN_TB")[0].encode() + b"\0"
    data += struct.pack("<II", len(words), 5) + words.dict_content
    index = struct.pack("<I", len(warps))
    for warp in warps:
        index += struct.pack("<13IQII", *[0] * 10, 1, len(warp), 2, len(data), 5, len(warp) - 5)
        data += struct.pack("<II", len(warp), 2)
        for part in (warp[:5], warp[5:]):
            frame = zstd.compress("\n".join(part).encode(), zstd_dict=words)
            data += struct.pack("<I", len(frame)) + frame
    return data + index + struct.pack("<Q", len(data))


@pytest.fixture
def forms(trace_text):
    def text(before="", after="", **header):
        return trace_text([[f"{before}{line}{after}" for line in WARP]] * 2, **header)

    clustered = text(after=" 0 0 NoVal", version=6).replace("\nwarp", "cluster id = 0,0,0\n\nwarp")
    return {
        "version 1.2.traceg": text("1 0 0 0 ", version=1.2).encode(),
        "version 3.traceg": text(after=" ").encode(),
        "source lines.traceg": text("17 ", version=4, more="-enable lineinfo = 1\n").encode(),
        "immediates.traceg.xz": lzma.compress(text(after=" 128 ", version=5).encode()),
        "clusters.traceg": clustered.encode(),
        "windows.traceg": text().replace("\n", "\r\n").encode(),
        "frames.tracez": tracez(text(version=6), [WARP] * 2),
    }


@pytest.mark.parametrize("piece_bytes", [400, 1 << 22])
def test_every_form_of_a_trace_reads_alike(forms, tmp_path, monkeypatch, piece_bytes):
    monkeypatch.setattr(trace_file, "PIECE_BYTES", piece_bytes)
    for name, data in forms.items():
        (tmp_path / name).write_bytes(data)
        pieces = []
        launch = scan(tmp_path / name, pieces.append)
        rows = np.concatenate(pieces)
        rows[:, 2] &= READ | WRITE
        assert rows.tolist() == ACCESSES * 2, name
        assert (launch.pieces.tolist(), launch.counts.tolist()) == ([0, 0xC1], [16, 2])
        assert (launch.lanes, launch.longest_warp, launch.most_loads) == (2 * 106, 9, 3)


def test_a_trace_that_is_cut_anywhere_is_refused(forms, tmp_path):
    for name in ("version 3.traceg", "immediates.traceg.xz", "frames.tracez"):
        for length in range(0, len(forms[name]) - 1, 7):
            (tmp_path / name).write_bytes(forms[name][:length])
            with pytest.raises(InputError, match=f"{name}: is cut short or damaged"):
                scan(tmp_path / name, len)


def test_a_trace_that_lacks_an_instruction_is_refused(trace_text, tmp_path):
    (path := tmp_path / "k.traceg").write_text(trace_text([WARP]).replace(WARP[0], ""))
    with pytest.raises(InputError, match="8 of its 9 instructions"):
        scan(path, len)


def test_a_list_reads_alike_as_people_save_it(tmp_path):
    (trace := tmp_path / "kernel-7.traceg").touch()
    text = "\ufeffMy run\r\n\r\nMemcpyHtoD, 0x10, 64 \r\n#kernel-6.traceg\r\n kernel-7.traceg"
    (tmp_path / "kernelslist.g").write_text(text)
    assert read_list(tmp_path) == [Copy(16, 64), trace]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("kernel-2.traceg", "line 1 .*no such trace"),
        ("kernel-2.trace.xz", "Run post-traces-processing"),
        ("kernel-2.tra", "must end in"),
        ("KERNEL-2.TRACEG", "does not start with `kernel`"),
        ("MemcpyHtoD,0x10", "an address and a size"),
        ("MemcpyHtoD,0x10,4", "lists no launch"),
        ("-kernel name = k", "one launch's trace"),
    ],
)
def test_a_faulty_list_is_refused(tmp_path, line, message):
    (tmp_path / "kernelslist.g").write_text(line)
    with pytest.raises(InputError, match=message):
        read_list(tmp_path / "kernelslist.g")


def test_launches_of_one_code_differ_by_whether_their_data_are_new(trace_text, tmp_path):
    for number, line in enumerate([1, 1, 2]):
        warp = [f"0000 ffffffff 1 R2 LDG.E 1 R4 4 1 {128 * line:#x} 4"]
        (tmp_path / f"kernel-{number}.traceg").write_text(trace_text([warp]))
    (tmp_path / "kernelslist.g").write_text("".join(f"kernel-{n}.traceg\n" for n in range(3)))
    (code, stalls), slices = from_traces(tmp_path, tmp_path)
    assert code.counts.toarray().tolist() == [[1]] * 3
    first, again, other = stalls.instructions()
    assert again < first == other
    assert (slices.instructions.tolist(), slices.unit) == ([1, 1, 1], "launches")
