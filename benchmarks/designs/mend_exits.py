"""Copy Accel-Sim traces, so that no lane seems to exit before its last instruction.

    python benchmarks/designs/mend_exits.py traces mended

In some traces of PyTorch's reductions, an EXIT lists lanes that run on. Accel-Sim of October 2024
aborts on those with `active.any() == false`. Only the masks of such EXITs are changed.
"""

import argparse
import shutil
from pathlib import Path


def mended(text: str) -> str:
    lines, later = text.split("\n"), 0
    for at in reversed(range(len(lines))):
        fields = lines[at].split(" ", 4)
        if fields[0] == "insts":
            later = 0
        elif len(fields) == 5 and fields[2].isdecimal():
            lanes = int(fields[1], 16)
            if fields[3] == "EXIT":
                lines[at] = " ".join([fields[0], f"{lanes & ~later:08x}", *fields[2:]])
            later |= lanes
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", type=Path)
    parser.add_argument("copy", type=Path)
    args = parser.parse_args()
    args.copy.mkdir(parents=True)
    shutil.copy(args.traces / "kernelslist.g", args.copy)
    changed = 0
    for path in args.traces.glob("*.traceg"):
        text = mended(original := path.read_text())
        (args.copy / path.name).write_text(text)
        changed += text != original
    print(f"{changed} traces changed.")


if __name__ == "__main__":
    main()
