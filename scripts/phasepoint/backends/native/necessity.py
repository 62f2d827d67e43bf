"""Whether Valgrind, which presents any processor as a Haswell, would run a program's real code."""

import re
from collections.abc import Sequence

import pandas as pd
from iced_x86 import EncodingKind

from phasepoint.backends.native.candidates import Function
from phasepoint.backends.native.places import JIT

_CHOOSES_BY_PROCESSOR = re.compile(r"/lib[^/]*(?:openblas|mkl_|blis|dnnl|torch_cpu)[^/]*$")
LEAST_SHARE, FEWEST_SAMPLES = 0.05, 100
"""With fewer samples there is too little for a native profile, and little for Valgrind to do."""


def _has_avx512(function: Function) -> bool:
    binary, number = function
    return any(each.encoding == EncodingKind.EVEX for each in binary.instructions(number))


def differs_under_valgrind(places: pd.DataFrame, functions: Sequence[Function]) -> bool:
    """Judged by the samples of a native run, and the functions that they fell in."""
    chosen = sum(
        samples
        for module, samples in places["module"].value_counts().items()
        if module == JIT or _CHOOSES_BY_PROCESSOR.search(str(module))
    )
    is_much = chosen >= max(LEAST_SHARE * len(places), FEWEST_SAMPLES)
    return is_much or any(map(_has_avx512, functions))
