"""Which config files are read, and how they add up."""

import difflib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from phasepoint.formats.config import read_config
from phasepoint.formats.sections import validated
from phasepoint.pipeline.settings import Settings
from phasepoint.support.errors import InputError, warn
from phasepoint.support.shipped import ROOT

SHIPPED_CONFIG = ROOT / "config.yaml"
_LOCAL = Path("config.yaml")
_ONLY_OURS = {"workloads", "tools", "tools_dir", "designs"}
# Found without parsing, so that a file of ours with a syntax error is still known as ours.
_TOP_KEY = re.compile(r"""^["']?(\w+)["']? *:""", re.MULTILINE)


def merged(configs: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """As Snakemake does it: a later mapping adds to an earlier one, and other values replace."""
    total: dict[str, Any] = {}
    for config in configs:
        for key, value in config.items():
            adds = isinstance(value, Mapping) and isinstance(total.get(key), Mapping)
            total[key] = merged([total[key], value]) if adds else value
    return total


def read_settings(paths: Iterable[Path]) -> Settings:
    return validated(Settings, merged(map(read_config, [SHIPPED_CONFIG, *paths])))


def as_typed(config: dict[str, Any], workflow: Any) -> dict[str, Any]:
    """Snakemake's `config`, read again from its files: it has turned words into numbers.

    A module's config is found among the mappings of the outer workflow's files.
    """
    from snakemake.common.configfile import load_configfile

    def find(parsed: dict[str, Any], typed: dict[str, Any]) -> dict[str, Any] | None:
        if parsed == config:
            return typed
        inner = (key for key in parsed if key in typed and isinstance(parsed[key], dict))
        return next(filter(None, (find(parsed[key], typed[key]) for key in inner)), None)

    given = workflow.overwrite_configfiles
    files = [Path(file) for file in workflow.configfiles if file not in given] + given
    typed = merged([*map(read_config, files), workflow.config_settings.config])
    parsed = merged([*map(load_configfile, files), workflow.config_settings.config])
    return config if "__use_yte__" in typed else find(parsed, typed) or config


def _is_like_ours(key: str) -> bool:
    return bool(difflib.get_close_matches(str(key).lower(), Settings.model_fields, cutoff=0.8))


def _holds_our_sections(config: Mapping[str, Any]) -> bool:
    """Keys such as `timing` and `machine` may be another program's too."""
    sections = {k: v for k, v in config.items() if _is_like_ours(k) and isinstance(v, dict)}
    return sections == config or any(
        section.keys() & getattr(field.annotation, "model_fields", ())
        for key, section in sections.items()
        if (field := Settings.model_fields.get(key.lower()))
    )


def local_configs() -> list[Path]:
    """./config.yaml, unless it is some other program's."""
    if not _LOCAL.is_file():
        return []
    keys = set(_TOP_KEY.findall(_LOCAL.read_text(encoding="utf-8-sig", errors="replace")))
    try:
        ours = keys & _ONLY_OURS or _holds_our_sections(read_config(_LOCAL))
    except InputError:
        ours = bool(keys) and all(map(_is_like_ours, keys))
    if not ours and any(map(_is_like_ours, keys)):
        warn(
            f"{_LOCAL} holds no settings of phasepoint's, so it is taken for another program's. "
            f"To have it checked, pass --configfile {_LOCAL}."
        )
    return [_LOCAL] if ours else []
