"""Make a GROMACS input, ethanol in water, from the files that GROMACS itself ships."""

import argparse
import itertools
import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from phasepoint.host.toolchain import read_tool, run_tool
from phasepoint.support.errors import InputError
from phasepoint.support.files import atomic_path

HERE = Path(__file__).resolve().parent
# In nm, in the order of ethanol.itp. Minimisation mends the rough geometry.
ETHANOL = (
    ("C", 0.000, 0.000, 0.000),
    ("H", -0.036, 0.103, 0.000),
    ("H", -0.036, -0.051, 0.089),
    ("H", -0.036, -0.051, -0.089),
    ("C", 0.153, 0.000, 0.000),
    ("H", 0.189, 0.051, 0.089),
    ("H", 0.189, 0.051, -0.089),
    ("OA", 0.200, -0.133, 0.000),
    ("HO", 0.295, -0.133, 0.000),
)
ETHANOL_SPACING_NM = 0.93
TOPOLOGY = """\
#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/ethanol.itp"
#include "oplsaa.ff/spce.itp"

[ system ]
Ethanol in water

[ molecules ]
ETH {ethanols}
"""


def ethanol_lattice(box_nm: float) -> tuple[str, int]:
    """A .gro file, and its number of molecules. Water alone would have no bonded terms."""
    side = round(box_nm / ETHANOL_SPACING_NM)
    lines: list[str] = []
    for molecule, cell in enumerate(itertools.product(range(side), repeat=3), 1):
        for atom, *position in ETHANOL:
            place = [(c + 0.3) * box_nm / side + p for c, p in zip(cell, position, strict=True)]
            label = f"{molecule:5}{'ETH':<5}{atom:>5}{len(lines) + 1:5}"
            lines.append(label + "".join(f"{value:8.3f}" for value in place))
    box = f"{box_nm} {box_nm} {box_nm}"
    return "\n".join(["Ethanol", str(len(lines)), *lines, box, ""]), side**3


def prepare(gmx: Path, box_nm: float, work: Path) -> Path:
    lattice, ethanols = ethanol_lattice(box_nm)
    (work / "ethanol.gro").write_text(lattice)
    (work / "topol.top").write_text(TOPOLOGY.format(ethanols=ethanols))
    for settings in HERE.glob("*.mdp"):
        shutil.copy(settings, work)
    threads = min(len(os.sched_getaffinity(0)), int(os.environ.get("OMP_NUM_THREADS", 8)))
    for step in (
        "solvate -cp ethanol.gro -cs spc216.gro -p topol.top -o solvated.gro",
        "grompp -f minimise.mdp -c solvated.gro -o minimise.tpr",
        "mdrun -deffnm minimise -ntmpi 1 -nb cpu",
        "grompp -f run.mdp -c minimise.gro -o run.tpr",
    ):
        print(f"gmx {step}", file=sys.stderr, flush=True)
        run_tool([gmx, *step.split()], work, {"OMP_NUM_THREADS": str(threads)})
    return work / "run.tpr"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gromacs", type=Path, required=True, help="from `phasepoint install`")
    parser.add_argument("--box", type=float, required=True, help="its edge, in nm")
    parser.add_argument("--output", type=Path, required=True, help="gets run.tpr and gmx")
    args = parser.parse_args()
    # conda-forge's bin/gmx is a script that picks a build. Valgrind runs the AVX one five times
    # as fast as the AVX2 one, and the profile and the timing must be of the same code.
    gmx = read_tool(args.gromacs).find("bin.AVX_256/gmx", "bin/gmx")
    with TemporaryDirectory() as work, atomic_path(args.output / "run.tpr") as scratch:
        shutil.copy(prepare(gmx, args.box, Path(work)), scratch)
    with atomic_path(args.output / "gmx") as scratch:
        scratch.symlink_to(gmx)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
