"""Where the Snakefile, rules and native sources are, in a checkout or an installed wheel."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent
_IN_WHEEL = PACKAGE / "_shipped"

ROOT = _IN_WHEEL if _IN_WHEEL.is_dir() else PACKAGE.parent.parent
SNAKEFILE = ROOT / "Snakefile"
NATIVE = ROOT / "native"
ENVIRONMENTS = ROOT / "workflow" / "envs"


def user_cache() -> Path:
    """For what is compiled on first use, since an installation is never written to."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "phasepoint"
