"""Check the config against its schema, in words that a user can act on."""

import difflib
from collections.abc import Mapping
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, cast

import jsonschema
import yaml
from snakemake.utils import update_config

from phasepoint.core.errors import InputError


def with_defaults(config: Mapping[str, Any], defaults_file: Path) -> dict[str, Any]:
    merged: dict[str, Any] = yaml.safe_load(defaults_file.read_bytes())
    update_config(merged, config)
    return merged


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
