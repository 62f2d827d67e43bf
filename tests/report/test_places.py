"""Functions and source lines, against what the compilers' own tools say."""

import shutil
import subprocess
from dataclasses import replace

import pytest
from phasepoint.backends.native.binary import open_binary
from phasepoint.formats.origin import Origin, portable
from phasepoint.report.places import Places
from phasepoint.support.files import file_sha256


def compiled(root, folder, compiler, *flags):
    if not shutil.which(compiler) or not shutil.which("addr2line"):
        pytest.skip(f"{compiler} or addr2line is not on the PATH")
    words = [compiler, "-O2", *flags, root / "tests/programs/settles.c", "-o", folder / "app"]
    subprocess.run(words, check=True)
    binary = open_binary(str(folder / "app"))
    rows = zip(binary.names_at(binary.functions[:, 0]), binary.functions.tolist(), strict=True)
    return str(folder / "app"), binary.base, dict(rows)


@pytest.mark.parametrize(
    "toolchain",
    ["gcc -g", "gcc -gdwarf-4 -no-pie -gz", "clang -g", "clang -g -ffunction-sections"],
)
def test_lines_are_those_of_addr2line(root, tmp_path, toolchain):
    program, base, functions = compiled(root, tmp_path, *toolchain.split())
    addresses = [at for name in ("main", "multiply") for at in range(*functions[name], 3)]
    said = subprocess.check_output(["addr2line", "-se", program, *map(hex, addresses)], text=True)
    theirs = [line.split()[0] for line in said.splitlines()]
    places = Places([program], None)
    ours = [places.line(program, at - base) for at in addresses]
    assert [line and line.brief for line in ours] == [
        None if line.endswith(("?", ":0")) else line for line in theirs
    ]
    place = places.of_marker(f"app+{functions['multiply'][0] - base:#x}/64")
    assert place.function == "multiply" and place.line.number in (12, 13)


def test_a_program_without_lines_or_rebuilt_since_gets_none(root, tmp_path):
    program, base, functions = compiled(root, tmp_path, "gcc")
    marker = f"app+{functions['update'][0] - base:#x}"
    name = portable(tmp_path / "app")
    origin = Origin("", {}, {}, [], {name: file_sha256(tmp_path / "app")})
    place = Places([program], origin).of_marker(marker)
    assert (place.function, place.line) == ("update", None)
    assert Places([program], replace(origin, files={name: "0" * 64})).of_marker(marker) is None
