"""Numbers as spreadsheets write them: decimal commas, grouped digits and percentages."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path

_OTHER_GROUP_MARKS = " '\u2019\xa0\u202f\u2009"


def _spelling(point: str, group: str) -> re.Pattern[str]:
    in_threes = rf"[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+"
    # One number has one kind of group mark, so the comma of 1 250,125 is its decimal point.
    spaced = rf"[1-9]\d{{0,2}}(?:[{_OTHER_GROUP_MARKS}]\d{{3}})+"
    in_lakhs = rf"[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    whole = rf"\d+|{in_threes}|{spaced}|{in_lakhs}"
    return re.compile(rf"([-+]?(?:{whole})?)(?:[{point}](\d*))?([eE][-+]?\d{{1,3}})?\s?(%?)")


_POINT = _spelling(".", ",")
_COMMA = _spelling(",", ".")
_UNUSUAL = re.compile(rf"[,%{_OTHER_GROUP_MARKS}]|\.\d+\.")


def _respell(cell: str, spelling: re.Pattern[str]) -> str | None:
    if not (match := spelling.fullmatch(cell)):
        return None
    whole, fraction, exponent, percent = match.groups("")
    whole = re.sub(r"[^-+\d]", "", whole)
    if not whole.lstrip("-+") and not fraction:
        return None
    plain = whole + (f".{fraction}" if fraction else "") + exponent
    return str(Decimal(plain).scaleb(-2)) if percent else plain


def _spellings_shown(cells: Sequence[str]) -> set[re.Pattern[str]]:
    """The spellings that some cell can only be read in."""
    shown = set()
    for cell in cells:
        if not cell.isdigit():
            fitting = [spelling for spelling in (_POINT, _COMMA) if _respell(cell, spelling)]
            if len(fitting) == 1:
                shown.add(fitting[0])
    return shown


def shows_decimal_comma(cells: Sequence[str]) -> bool | None:
    """None if every cell can be read either way."""
    shown = _spellings_shown(cells)
    return _COMMA in shown if shown else None


def plain_number(cell: str, decimal_comma: bool) -> str:
    """Respelled for `float`, if it is a number."""
    return _respell(cell, _COMMA if decimal_comma else _POINT) or cell


def plain_numbers(
    path: Path,
    columns: Mapping[str, list[str]],
    lines: Sequence[int],
    point_is_usual: bool,
) -> tuple[dict[str, list[str]], dict[str, str]]:
    """Respell every number for `float`. `1,234` is read as the table's other cells suggest.

    Also returns, for each column in which they do not settle it, the message that says so.
    """
    plain = dict(columns)
    doubts: dict[str, str] = {}
    texts = {name: "\n".join(cells) for name, cells in columns.items()}
    if point_is_usual and not any(map(_UNUSUAL.search, texts.values())):
        return plain, doubts
    shown = {name: _spellings_shown(cells) for name, cells in columns.items()}
    anywhere = set().union(*shown.values())
    point_is_doubtful = _COMMA in anywhere or not point_is_usual
    for name, text in texts.items():
        if not (_UNUSUAL.search(text) or (point_is_doubtful and "." in text)):
            continue
        spellings = shown[name] or anywhere
        if len(spellings) != 1:
            spellings = {_POINT, _COMMA}
        plain[name] = []
        for line, cell in zip(lines, columns[name], strict=True):
            readings = sorted({number for s in spellings if (number := _respell(cell, s))})
            if len(readings) > 1 and name not in doubts:
                doubts[name] = (
                    f"{path}, line {line}: {name} is {cell}, which may mean "
                    f"{' or '.join(readings)}. Save the numbers with a decimal point and no "
                    "thousands separator, in a file separated by commas or tabs."
                )
            plain[name].append(readings[0] if len(readings) == 1 else cell)
    return plain, doubts
