"""The kind of a table's column, for which there is only its name to go by."""

import re
from collections.abc import Collection

from phasepoint.formats.kinds import (
    EXTREME,
    REGION_INSTRUCTIONS,
    Count,
    Kind,
    Level,
    Rate,
    Unknown,
    rate_needs,
)
from phasepoint.formats.metrics import is_time


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|_)(?:{words})(?:_|$)")


_INSTRUCTIONS = r"(?:(?:num|sim|total|committed|retired)_)?(?:inst(?:r|ruction)?s?|insns?|icount)"
_CYCLES = r"(?:(?:num|cpu|sim|total|elapsed)_)?(?:cycles?|clocks?|clk)"
_TIME = r"[num]?s|secs?|seconds?|ticks?"
_EXTREME = _any_of(r"max(?:imum)?|min(?:imum)?|peak|median|p\d\d|std(?:_?dev)?|stdev|variance")
_PER_INSTRUCTION = _any_of(rf"cpi|[a-z]*pki|per_(?:kilo_?|k_?|1000_|1_?k_)?{_INSTRUCTIONS}")
_PER_CYCLE = _any_of(rf"ipc|per_{_CYCLES}")
_LEVEL = _any_of(
    rf"per_(?:{_TIME})|bandwidth|bw|throughput|[kmgt]i?bps|[kmgt]i?_?b_s|[gt]flops|mips|fps|"
    r"freq(?:uency)?|[kmg]?hz|power|m?watts?|m?w$|volt(?:s|age)?|temp(?:erature)?|occupancy|"
    r"util(?:i[sz]ation)?"
)
_OUTCOME_RATE = re.compile(r"(.*?)(miss|hit)_?(?:rate|ratio|pct|percent)(?:_pct|_percent)?")
_MEAN = _any_of(
    r"mean|gmean|geomean|avg|average|rate|ratio|pct|percent(?:age)?|frac(?:tion)?|share|per|"
    r"speed_?up|slowdown|efficiency|accuracy|coverage|amat|[im]lp|intensity|score|"
    r"[a-z]*(?:miss|hit|issue|bit)rate"
)
_TOTAL = _any_of(r"total|tot|sum|count|num|n")
_MAYBE_A_STATE = _any_of(r"latency|lat|delay|size|depth|length|len|usage|rss|footprint|load")
_COUNTED = _any_of(
    r"\w*(?:misses|hits|accesses|cycles|bytes)|instructions|insts?|insns?|[um]?ops|flops?|"
    r"reads|writes|loads|stores|branches|stalls|requests|events|energy|[mun]?j|joules?|[kmg]i?b"
)


def _words(name: str) -> str:
    """`MeanIPC`, `L2 misses/s` and `Hit [%]` become mean_ipc, l2_misses_per_s and hit_pct."""
    spaced = re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    spelt = spaced.casefold().replace("/", " per ").replace("%", " pct ")
    return "_".join(re.findall(r"[^\W_]+", spelt))


def _named(pattern: str, names: Collection[str]) -> str | None:
    return next((name for name in names if re.fullmatch(pattern, _words(name))), None)


def duration_column(names: Collection[str]) -> str | None:
    """The one that says how long each row took: the only time, or else the only cycle count."""
    whole = r"(?:(?:wall|gpu|cpu|sim|total|elapsed|exec|execution|run|kernel)_?)*"
    for unit in (rf"(?:time|duration)(?:_(?:{_TIME}|duration(?:_sum)?))?|{_TIME}", "cycles?"):
        if found := [name for name in names if re.fullmatch(f"{whole}(?:{unit})", _words(name))]:
            return found[0] if len(found) == 1 else None
    return None


def _rate(words: str, names: Collection[str]) -> Kind | None:
    instructions, cycles = _named(_INSTRUCTIONS, names), _named(_CYCLES, names)
    if _PER_INSTRUCTION.search(words):
        if cycles and not instructions and words == "cpi":
            return Rate(of=cycles)
        return Rate((instructions or REGION_INSTRUCTIONS,))
    if _PER_CYCLE.search(words):
        if cycles:
            return Rate((cycles,))
        if re.search(rf"(?:^|_)(?:ipc|{_INSTRUCTIONS}_per)(?:_|$)", words):
            return Rate(of=instructions or REGION_INSTRUCTIONS)
        return rate_needs("cycles")
    if outcome := _OUTCOME_RATE.fullmatch(words):
        if accesses := _named(f"{outcome[1]}(?:accesses|references|lookups)", names):
            return Rate((accesses,))
        outcomes = _named(f"{outcome[1]}{outcome[2]}e?s", names)
        return Rate(of=outcomes) if outcomes else rate_needs("accesses")
    _, per, divisor = words.rpartition("_per_")
    if per and (column := _named(f"{divisor}(?:e?s)?", names)):
        return Rate((column,))
    return None


def column_kind(name: str, names: Collection[str], whole_numbers: bool = True) -> Kind:
    """`names` are the table's other columns, among which a rate finds what it is a rate of."""
    words = _words(name)
    if _EXTREME.search(words):
        return EXTREME
    if rate := _rate(words, names):
        return rate
    if _LEVEL.search(words) and not (is_time(name) and "_per_" not in words and words[-2:] != "_s"):
        return Level()
    if _MEAN.search(words):
        return Unknown("its name says that it is a mean or a ratio, but not of what")
    if _MAYBE_A_STATE.search(words) and not _TOTAL.search(words):
        return Unknown("its name may mean a total or a mean", may_add_up=True)
    if whole_numbers or is_time(words) or _TOTAL.search(words) or _COUNTED.search(words):
        return Count(positive=is_time(words))
    return Unknown("neither its name nor its values show that it adds up", may_add_up=True)


def is_clock_time(name: str) -> bool:
    """Whether the column was timed on a real machine, as far as its name shows."""
    words = _words(name)
    return is_time(words) and not re.search(r"cycle|(?:^|_)sim", words)
