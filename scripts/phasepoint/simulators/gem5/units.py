"""The kind of each of gem5's statistics, from its definition or else from its unit."""

import re
from collections.abc import Collection

from phasepoint.formats.kinds import EXTREME, Count, Kind, Level, Rate, Unknown, rate_needs

# Releases before 21 print no unit, and their comments may end in other brackets.
_UNIT = re.compile(
    r"\((\([A-Z]\w+/[A-Z]\w+\)|Count|Cycle|Tick|Second|Bit|Byte|Joule|Watt|Volt|Celsius|Ratio)\)$"
)

# Patterns are of the name's last part, in lower case and without underscores, so that they fit
# overall_miss_rate and overallMissRate alike. Each gives a divisor and a dividend beside it.
_QUOTIENTS = {
    r"(.*)avg(mshr|)misslatency": (r"\1\2misses", r"\1\2misslatency"),
    r"(.*)avgmshruncacheablelatency": (r"\1mshruncacheable", r"\1mshruncacheablelatency"),
    r"(.*?)(mshr|)missrate": (r"\1accesses", r"\1\2misses"),
    r"avgblocked(?:cycles)?": ("blockedcauses", "blockedcycles"),
    r"(?:total)?cpi(?:total)?": ("committedinsts", "numcycles"),
    r"avg(q|bus|memacc)lat": ("readbursts", r"tot\1lat"),
    r"(read|write)rowhitrate": (r"\1bursts", r"\1rowhits"),
    r"pagehitrate": ("readbursts+writebursts", ""),
    r"avggap": ("readreqs+writereqs", "totgap"),
    r"((?:requestor|master)(?:read|write))avglat": (r"\1accesses", r"\1totallat"),
    r"btbhit(?:ratio|pct)": ("btblookups", "btbhits"),
    r"avgrefs": ("sampledrefs", "totalrefs"),
    r"fubusyrate": ("instsissued", "fubusy"),
    r"wbfanout": ("consumerinst", "producerinst"),
    r"accuracy": ("pfissued", "pfuseful"),
    r"coverage": ("pfuseful+demandmshrmisses", "pfuseful"),
    r"average(flit|packet)(?:network|queueing)?latency": (r"\1sreceived::total", ""),
}
_PER_CYCLE = re.compile(r"(total)?ipc(total)?|(branch|fetch|issue|wb|inst|exec|idle)?rate")
_LEVEL = re.compile(
    r"clock|voltage|simfreq|hostmem(ory|usage)|tagsinuse|avgoccs|occ(upancies|blocks|percent)"
    r"|(occupancies|age|ratiooccs|occ)taskid.*|utilization|busutil(read|write)?"
    r"|(not)?idlefraction|averagepower|avg(rd|wr)(qlen|bw|bwsys)|peakbw|bw(inst)?(read|write|total)"
    r"|(requestor|master)(read|write)rate"
)
_EXTREME = re.compile(
    r"(finaltick|warmup(tick|cycle)|priority(min|max)latency)(::.*)?"
    r"|.*::(stdev|gmean|m(in|ax)(value|bucket)|bucketsize)"
)
_NOT_A_TOTAL = re.compile(r"(?i:^(avg|average|mean|max|min))|Avg|(?i:rate|ratio|pct|fraction)$")
_MEAN_IN_WORDS = re.compile(r"\b(average|avg|mean|rate|ratio|percent\w*|fraction|bandwidth)\b")


def _key(name: str) -> str:
    return name.replace("_", "").casefold()


class Units:
    def __init__(self, names: Collection[str]) -> None:
        self._names = {_key(name): name for name in names}

    def find(self, name: str) -> str | None:
        return self._names.get(_key(name))

    def _quotient(self, group: str, leaf: str, part: str) -> Kind | None:
        for pattern, (divisor, dividend) in _QUOTIENTS.items():
            if match := re.fullmatch(pattern, leaf):
                terms = match.expand(divisor).split("+")
                if all(per := [self.find(f"{group}{term}{part}") or "" for term in terms]):
                    return Rate(tuple(per))
                above = match.expand(dividend)
                of = self.find(f"{group}{above}{part}") or self._cycles(group, above)
                return Rate(of=of) if of else rate_needs(" and ".join(terms))
        return None

    def _cycles(self, group: str, leaf: str = "numcycles") -> str | None:
        """Of the core that the group is part of."""
        parts = group.split(".")[:-1] if leaf == "numcycles" else []
        owners = (".".join(parts[:depth]) for depth in range(len(parts), 0, -1))
        return next(filter(None, (self.find(f"{owner}.numCycles") for owner in owners)), None)

    def kind(self, name: str, comment: str) -> Kind:
        stem, colons, part = name.partition("::")
        group, last = stem[: stem.rfind(".") + 1], stem.rpartition(".")[2]
        leaf, unit = _key(last), match[1] if (match := _UNIT.search(comment)) else None
        if _EXTREME.fullmatch(_key(last + colons + part)):
            return EXTREME
        if samples := self.find(f"{stem}::samples"):
            return Rate((samples,)) if part == "mean" else Count()
        if quotient := self._quotient(group, leaf, colons + part):
            return quotient
        if _LEVEL.fullmatch(leaf) or unit in ("Watt", "Volt", "Celsius"):
            return Level()
        if leaf.startswith("host") and leaf.endswith("rate"):
            seconds = self.find("hostSeconds")
            return Rate((seconds,)) if seconds else rate_needs("hostSeconds")
        if _PER_CYCLE.fullmatch(leaf) or (unit or "").endswith("/Cycle)"):
            return Rate((cycles,)) if (cycles := self._cycles(group)) else Level()
        if (unit or "").endswith(("/Second)", "/Tick)")):
            return Level()
        if unit and ("/" in unit or unit == "Ratio"):
            return Unknown(f"its unit, {unit.strip('()')}, does not say what it is a rate of")
        if (
            part == "mean"
            or _NOT_A_TOTAL.search(last)
            or (not unit and _MEAN_IN_WORDS.search(comment.casefold()))
        ):
            return Unknown("gem5 calls it a mean, a rate or an extreme, but not of what")
        return Count(positive=leaf in ("simticks", "simseconds", "numcycles"))
