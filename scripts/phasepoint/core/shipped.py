"""Where the Snakefile, rules and native sources are, in a checkout or an installed wheel."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent
_IN_WHEEL = PACKAGE / "_shipped"

ROOT = _IN_WHEEL if _IN_WHEEL.is_dir() else PACKAGE.parent.parent
NATIVE = ROOT / "native"
ENVIRONMENTS = ROOT / "workflow" / "envs"
