"""What the models of settings are made of. They explain a mistake in the user's own terms."""

import difflib
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError, core_schema

from phasepoint.support.errors import InputError

T = TypeVar("T")
_PROBLEMS = {
    "missing": "is missing",
    "model_type": "should hold settings, as `key: value` lines",
    "dict_type": "should hold `key: value` lines",
}


def _mistake(keys: list[str], problem: str) -> PydanticCustomError:
    return PydanticCustomError("explained", "{problem}", {"problem": problem, "keys": keys})


def _explain(error: ValidationError, given: Any, advice: str = "") -> tuple[list[str], str]:
    """The keys that lead from `given` to the first mistake, and what is wrong there."""
    first, keys = error.errors()[0], []
    # The rest of pydantic's location names list items and the members of unions.
    for key in first["loc"]:
        if isinstance(given, Mapping) and (key in given or first["type"] == "missing"):
            keys.append(str(key))
            given = given.get(key)
    if first["type"] == "explained":
        return keys + first["ctx"]["keys"], first["msg"]
    if first["type"] == "value_error":
        return keys, f": {first['ctx']['error']}. {advice}".rstrip()
    if first["type"] in _PROBLEMS:
        return keys, f" {_PROBLEMS[first['type']]}. {advice}".rstrip()
    wanted = first["msg"].partition(", unable")[0].partition(" ")[2]
    return keys, f": {first['input']!r:.80} {wanted}. {advice}".rstrip()


class Section(BaseModel):
    """A field's description is also the advice for a wrong value."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        regex_engine="python-re",
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _know_every_key(cls, given: Any) -> Any:
        known = list(cls.model_fields)
        for key in given if isinstance(given, Mapping) else ():
            if key not in known:
                close = difflib.get_close_matches(str(key).lower(), known, n=1)
                advice = (
                    f"Did you mean {close[0]}?"
                    if close
                    else f"The keys here are {', '.join(known)}."
                )
                raise _mistake([str(key)], f" is not a setting. {advice}")
        return {} if given == "" else given

    @field_validator("*", mode="wrap")
    @classmethod
    def _advise(cls, given: Any, check: Callable[[Any], Any], info: ValidationInfo) -> Any:
        field = cls.model_fields[str(info.field_name)]
        try:
            return check({} if given == "" and field.default == {} else given)
        except ValidationError as error:
            raise _mistake(*_explain(error, given, field.description or "")) from error


def validated(model: type[T], given: object, *place: str) -> T:
    """`place` is where `given` lies in the config."""
    try:
        return TypeAdapter(model).validate_python(given)
    except ValidationError as error:
        keys, problem = _explain(error, given)
        raise InputError(f"config: {'.'.join([*place, *keys])}{problem}") from None


def one_of(names: Iterable[str]) -> GetPydanticSchema:
    """Annotates a choice, which may be typed in any letter case."""
    spelling = {name.lower(): name for name in names}
    schema = core_schema.no_info_before_validator_function(
        lambda given: spelling.get(str(given).lower(), given),
        core_schema.literal_schema(list(spelling.values())),
    )
    return GetPydanticSchema(lambda *_: schema)


def _split(given: object) -> object:
    try:
        return shlex.split(given) if isinstance(given, str) else given
    except ValueError as error:
        raise ValueError(f"{error}. Check its quotes") from error


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}") from error
    return pattern


def _listed(given: object) -> object:
    return [given] if isinstance(given, str) and given else given


Word = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean"]})]
Words = Annotated[
    list[str],
    BeforeValidator(_split, json_schema_input_type=str | list[Word]),
    Field(description="Give a command as one string or a list of words. Put braces in quotes."),
]
Paths = Annotated[list[str], BeforeValidator(_listed, json_schema_input_type=str | list[str])]
Regex = Annotated[str, AfterValidator(_compiles)]
Text = Annotated[str, Field(min_length=1)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w-]*$")]
