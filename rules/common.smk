"""Names that every rule file uses."""

import sys
from contextlib import contextmanager
from pathlib import Path

from phasepoint.core.errors import InputError
from phasepoint.core.shipped import ENVIRONMENTS, NATIVE, ROOT
from phasepoint.pipeline.digest import stage_digest
from phasepoint.pipeline.settings import check_config

PYTHON = sys.executable


@contextmanager
def plain_errors():
    """Report a user's mistake as the CLI does: one message, status 2."""
    try:
        yield
    except InputError as error:
        print(f"error: {error}", file=sys.stderr, flush=True)
        # Snakemake would catch SystemExit and print a traceback.
        os._exit(2)


with plain_errors():
    check_config(config, ROOT / "workflow/schemas/config.schema.yaml")

TOOLS_DIR = config["tools_dir"]


def tool_receipt(name):
    """Depend on this to have workflow/envs/NAME.yaml installed; `read_tool` reads it."""
    return f"{TOOLS_DIR}/tools/{name}.json"


def files_in(*folders):
    return sorted(str(path) for folder in folders for path in folder.rglob("*") if path.is_file())


def repeated(flag, values):
    return [f"{flag}={value}" for value in values]
