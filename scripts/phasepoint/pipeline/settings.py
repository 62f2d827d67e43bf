"""A config with its defaults filled in."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from snakemake.utils import update_config

from phasepoint.pipeline.config import check_config, read_config

__all__ = ["check_config", "with_defaults"]


def with_defaults(config: Mapping[str, Any], defaults_file: Path) -> dict[str, Any]:
    merged = read_config(defaults_file)
    update_config(merged, config)
    return merged
