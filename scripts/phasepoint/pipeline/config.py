"""Find, read and check a user's config, in words that they can act on."""

import difflib
import re
from collections.abc import Mapping
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, cast

import jsonschema
import yaml

from phasepoint.support.errors import InputError, warn
from phasepoint.support.shipped import ROOT

DEFAULTS = ROOT / "config.yaml"
SCHEMA = ROOT / "workflow/schemas/config.schema.yaml"
_LOCAL = Path("config.yaml")
_ONLY_OURS = {"workloads", "tools", "tools_dir"}
# Found without parsing, so that a file of ours with a syntax error is still known as ours.
_TOP_KEY = re.compile(r"""^["']?(\w+)["']? *:""", re.MULTILINE)


def read_config(path: Path) -> dict[str, Any]:
    try:
        config = yaml.safe_load(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: is not valid YAML. {error}") from error
    if not isinstance(config, dict):
        raise InputError(f"{path}: must hold settings, as `key: value` lines.")
    return config


def local_configs() -> list[Path]:
    """./config.yaml, unless it is some other program's."""
    if not _LOCAL.is_file():
        return []
    keys = set(_TOP_KEY.findall(_LOCAL.read_text(encoding="utf-8-sig", errors="replace")))
    if keys & _ONLY_OURS:
        return [_LOCAL]
    known = list(read_config(SCHEMA)["properties"])
    if any(difflib.get_close_matches(key.lower(), known, cutoff=0.8) for key in keys):
        warn(
            f"{_LOCAL} has no key workloads, tools or tools_dir, so it is taken for another "
            f"program's and ignored. If it is phasepoint's, pass --configfile {_LOCAL}."
        )
    return []


def tool_prefixes(config: Mapping[str, Any], tool: str) -> list[str]:
    prefixes = config["tools"].get(tool, [])
    return [prefixes] if isinstance(prefixes, str) else list(prefixes)


def check_config(config: Mapping[str, Any], schema_file: Path) -> None:
    """A choice in other letter case, such as `OpenMP`, is corrected in place."""
    validator: Any = jsonschema.Draft202012Validator(
        yaml.safe_load(schema_file.read_bytes()), format_checker=jsonschema.FormatChecker()
    )
    for error in list(validator.iter_errors(config)):
        choice = error.instance.lower() if isinstance(error.instance, str) else None
        if error.validator == "enum" and choice and choice in error.validator_value:
            *groups, key = error.absolute_path
            reduce(getitem, groups, cast(Any, config))[key] = choice
    # An unknown key comes first: a misspelt one is also reported as missing.
    errors = sorted(
        validator.iter_errors(config), key=lambda error: error.validator != "additionalProperties"
    )
    if errors:
        raise InputError(f"config: {_explain(errors[0])}")


def _explain(error: Any) -> str:
    place = [str(key) for key in error.absolute_path]
    if error.validator == "additionalProperties":
        known = list(error.schema["properties"])
        unknown = next(str(key) for key in error.instance if key not in known)
        close = difflib.get_close_matches(unknown.lower(), known, n=1)
        advice = f"Did you mean {close[0]}?" if close else f"The keys here are {', '.join(known)}."
        return f"{'.'.join([*place, unknown])} is not a setting. {advice}"
    meaning = error.schema.get("description", "")
    return f"{'.'.join(place)}: {error.message}. {meaning}".strip()
