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
_EXTREME = _any_of(
    r"max(?:imum)?|min(?:imum)?|peak|median|p\d\d|std(?:_?dev)?|stdev|variance|best|worst|"
    r"timestamp|start|begin|end(?<!front_end)(?<!back_end)(?!_to_end)(?<!_to_end)|finish"
)
_RUNNING = _any_of(r"cum|cumul(?:ative)?|accumulated|running|so_far")
_COMPARISON = _any_of(
    r"speed_?up|slowdown|gain|improvement|reduction|change|delta|diff(?:erence)?|err(?:or)?$|"
    r"norm(?:ali[sz]ed)?|rel(?:ative)?|vs|(?:ipc|cpi|mpki)_(?:ratio|pct)|(?:lane|simd)_util\w*"
)
_THOUSAND = r"(?:kilo_?|k_?|1000_|1_?k_)?"
_PER_INSTRUCTION = _any_of(rf"cpi\d*|[a-z]*pki\d*|per_{_THOUSAND}{_INSTRUCTIONS}")
_IPC = _any_of(rf"ipc\d*|{_INSTRUCTIONS}_per_{_CYCLES}")
_PER_CYCLE = _any_of(rf"ipc\d*|upc|[a-z]*pkc|per_{_THOUSAND}{_CYCLES}")
_LEVEL = _any_of(
    rf"per_(?:{_TIME})|bandwidth|bw|throughput|[kmgt]i?_?bps|[kmgt]i?_?b(?:it|yte)?s?_s(?:ec)?|"
    r"[kmgtp]flop_?s|[kmg]ips|[fqrt]ps|iops|(?:[a-z]*ops|bytes|tokens|reqs?|requests)_s(?:ec)?|"
    r"freq(?:uency)?|[kmg]?hz|power|m?watts?|m?w$|volt(?:s|age)?|temp(?:erature)?|celsius|"
    r"occupancy|util(?:i[sz]ation)?"
)
_OUTCOME_RATE = re.compile(r"(.*?)(miss|hit)_?(?:rate|ratio|pct|percent)(?:_pct|_percent)?")
_MEAN = _any_of(
    r"mean|[gh]mean|geomean|avg|average|rate|ratio|pct|perc(?:ent|entage)?|frac(?:tion)?|share|"
    r"per|pk|bound|efficiency|accuracy|coverage|amat|[im]lp|intensity|score|"
    r"[num]s_(?:op|iter|step|call)|[a-z]*(?:miss|hit|issue|bit)rate"
)
_DURATION = _any_of(r"elapsed|duration|(?:[num]|nano|micro|milli)?sec(?:ond)?s?")
_TOTAL = _any_of(r"total|tot|sum|count|num|n")
_MAYBE_A_STATE = _any_of(
    r"latency|lat|delay|penalty|rtt|period|(?:response|access|cycle|service|hit)_time|distance|"
    r"size|depth|length|len|usage|used|rss|wss|resident|heap|footprint|capacity|"
    r"mem(?:ory)?_(?:[kmg]i?b|bytes)|^(?:l\d\w?|llc|cache)_[kmg]i?b|load$|"
    r"outstanding|in_?flight|pending|live|free"
)
_HOW_MANY_AT_ONCE = _any_of(
    r"(?:threads|warps|cores|cpus|gpus|sms|ranks|ways|sets|reg(?:ister)?s|entries|mshrs|gbs)$"
)
_COUNTED = _any_of(
    r"\w*(?:misses|hits|accesses|cycles|bytes)|instructions|insts?|insns?|[um]?ops|flops?|"
    r"reads|writes|loads|stores|branches|stalls|requests|events|energy|[mun]?j|joules?|[kmg]i?b"
)
_WHOLE_THINGS = _any_of(r"(?:misses|hits|accesses|loads|stores|branches|stalls|\w+_cycles)$")
# Whole numbers under these names are counts: plurals, hardware events and Cachegrind's columns.
_EVENT = _any_of(
    r"[a-z]{2,}[^s_]s$|miss|access|read|write|rd|wr|mispred\w*|misp|stall|fault|instr|icount|cycle|"
    r"retired|issued|executed|committed|unhalted|traffic|work|cost|papi|rdtsc|"
    r"^(?:ir|d[rw]|[id][1l]_?m[rw]|b[ci]m?)$"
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
    # `gpu_ipc` goes with `gpu_cycles`, if the table has that beside `cycles`.
    own = [re.escape(part) for part in re.split(r"ipc|cpi|[a-z]?pki", words)]
    instructions, cycles = (
        _named(unit.join(own), names) if len(own) == 2 else None
        for unit in (_INSTRUCTIONS, _CYCLES)
    )
    instructions = instructions or _named(_INSTRUCTIONS, names)
    # One column of cycles cannot be that of several designs' or cores' IPC.
    if sum(bool(_IPC.search(_words(name))) for name in names) < 2 or not _IPC.search(words):
        cycles = cycles or _named(_CYCLES, names)
    if _PER_INSTRUCTION.search(words):
        if cycles and not instructions and words == "cpi":
            return Rate(of=cycles)
        return Rate((instructions or REGION_INSTRUCTIONS,))
    if _PER_CYCLE.search(words):
        if cycles:
            return Rate((cycles,))
        if _IPC.search(words):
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
    if _COMPARISON.search(words):
        return Unknown("its name says that it is relative to something that the table lacks")
    if _RUNNING.search(words) and not _IPC.search(words):
        return Unknown("its name says that it runs on from row to row; give each row's own amount")
    if rate := _rate(words, names):
        return rate
    if _LEVEL.search(words) and not (is_time(name) and "_per_" not in words and words[-2:] != "_s"):
        return Level()
    if _MEAN.search(words):
        return Unknown("its name says that it is a mean or a ratio, but not of what")
    if _HOW_MANY_AT_ONCE.search(words) or (
        _MAYBE_A_STATE.search(words) and not _TOTAL.search(words)
    ):
        return Unknown("its name may mean a total or a mean", may_add_up=True)
    named = (
        is_time(words) or _DURATION.search(words) or _TOTAL.search(words) or _COUNTED.search(words)
    )
    if named or (whole_numbers and _EVENT.search(words)):
        return Count(positive=is_time(words))
    return Unknown("its name does not show that it adds up", may_add_up=True)


def counts_events(name: str) -> bool:
    """Whether it is named for things that come whole, and not for a time or an amount."""
    words = _words(name)
    return bool(_WHOLE_THINGS.search(words)) and not (_TOTAL.search(words) or is_time(words))


def is_cycles(name: str) -> bool:
    return bool(re.search(f"(?:^|_){_CYCLES}$", _words(name)))


def is_clock_time(name: str) -> bool:
    """Whether the column was timed on a real machine, as far as its name shows."""
    words = _words(name)
    return (is_time(words) or words.endswith("tsc")) and not re.search(r"cycle|(?:^|_)sim", words)
