"""The table that a command writes: a header, and one row for the region."""

import math
from collections.abc import Sequence
from pathlib import Path

from phasepoint.formats.column_kinds import column_kind, duration_column
from phasepoint.formats.kinds import Count, Level, Rate, Unknown
from phasepoint.formats.measurement_table import numbers_in
from phasepoint.formats.outcomes import INSTRUCTIONS, Outcome
from phasepoint.formats.tables import parse_table
from phasepoint.support.errors import InputError
from phasepoint.support.text import open_text


def _numbers(path: Path, stated: Sequence[str]) -> tuple[dict[str, float], dict[str, str]]:
    """The columns that hold one, and what is wrong with each of the others."""
    if not path.exists():
        raise InputError("it wrote no table to {output}.")
    with open_text(path) as file:
        cells, faults, percentages = parse_table(path, file, [INSTRUCTIONS], stated, others=True)
    if len(cells) != 1:
        raise InputError(f"{path} has {len(cells)} rows. It needs one, without the warm-up.")
    values = {}
    for name in (name for name in cells.columns if name not in faults):
        try:
            value = float(numbers_in(path, cells, name)[0])
        except InputError:
            value = math.nan
        if name in percentages or not 0 <= value < math.inf:
            faults[name] = "it is not a plain number, 0 or more"
        else:
            values[name] = value
    return values, faults


def read_results(path: Path, stated: Sequence[str]) -> Outcome:
    """`stated` are columns that add up, whatever their names suggest."""
    values, left_out = _numbers(path, stated)
    duration = duration_column(values)
    if not duration or not values[duration] or INSTRUCTIONS not in values:
        raise InputError(f"{path} needs numbers above 0 for instructions, and cycles or one time.")
    counts, rates = {}, {}
    for name, value in values.items():
        kind = Count() if name in stated else column_kind(name, values, value.is_integer())
        match Rate((duration,)) if isinstance(kind, Level) else kind:
            case Count():
                counts[name] = value
            case Rate(per, None) if set(per) <= values.keys():
                divisor = sum(values[column] for column in per)
                rates[name] = (value * divisor, divisor)
            case Rate(_, str(of)) if of in values and value:
                rates[name] = (values[of], values[of] / value)
            case Unknown(reason):
                left_out[name] = f"{reason}; if it adds up, list it in the design's `counts`"
            case _:
                left_out[name] = "it is a rate, and the table does not show of how much"
    return Outcome(counts, duration, rates=rates, left_out=left_out)
