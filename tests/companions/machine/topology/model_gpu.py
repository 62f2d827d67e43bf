"""Speaks the GPU probe's protocol for an invented card, unlike an H100 in every measured figure."""

import json
import sys

KIB, MIB = 2**10, 2**20
L1, L2, READ_ONLY, TEXTURE, CONSTANT, SHARED = range(6)
# Size, line, fetch size, cycles. Read-only loads use the texture cache, of which an SM has two.
CACHES = {
    "l1": (48 * KIB, 128, 128, 60),
    "texture": (24 * KIB, 64, 32, 100),
    "constant": (4 * KIB, 64, 64, 28),
    "constant 1.5": (32 * KIB, 128, 128, 90),
    "l2": (3 * MIB, 64, 32, 220),
}
ROUTES = {
    L1: ["l1", "l2"],
    L2: ["l2"],
    READ_ONLY: ["texture", "l2"],
    TEXTURE: ["texture", "l2"],
    CONSTANT: ["constant", "constant 1.5", "l2"],
}
MEMORY_CYCLES = 500
FACTS = dict.fromkeys(
    [
        "minor",
        "driver",
        "runtime",
        "clock_khz",
        "memory_clock_khz",
        "bus_bits",
        "multiprocessors",
        "warp_size",
        "threads_per_block",
        "threads_per_sm",
        "blocks_per_sm",
        "registers_per_block",
        "registers_per_sm",
        "concurrent_kernels",
        "cooperative_launch",
        "global_l1",
        "local_l1",
        "persisting_l2_bytes",
        "shared_per_block",
        "shared_per_sm",
        "shared_reserved",
        "constant_bytes",
    ],
    1,
) | {
    "name": "Model <GPU>",
    "major": 6,
    "l2_bytes": 3 * MIB,
    "memory_bytes": 8192 * MIB,
    "free_bytes": 4096 * MIB,
    "room_bytes": 64 * MIB,
    "probe_warps": 8,
}


def share_missing(name, path, bytes, stride, warm_rounds=0, warp=0, flush=0, **rest):
    size, line, fetch, _ = CACHES[name]
    cold = min(1, stride / fetch)
    rival = rest.get("rival_bytes", 0) if name in ROUTES[rest.get("rival_path", L1)] else 0
    if name == "l2" and path != L2 and not flush:
        return 0
    if not warm_rounds or (name == "texture" and warp % 2):
        return cold
    held = bytes * min(1, line / stride) + rival
    return cold * min(1, max(0, (held / size - 1) * 5))


def histogram(written=0, **request):
    if written:
        return [CACHES["l2"][3] if written >= 16 else MEMORY_CYCLES, 1000]
    pairs, reaching = [], 1
    for name in ROUTES[request["path"]]:
        missing = min(reaching, share_missing(name, **request))
        pairs += [CACHES[name][3], round(1000 * (reaching - missing))]
        reaching = missing
    return [*pairs, MEMORY_CYCLES, round(1000 * reaching)]


def latency(**request):
    if request["path"] == SHARED:
        return [24] * 8
    pairs = histogram(**request)
    return [sum(c * n for c, n in zip(pairs[::2], pairs[1::2], strict=True)) / 1000] * 8


ANSWERS = {
    "facts": lambda: FACTS,
    "fma": lambda: [63_000, 1000, 800],
    "chase": histogram,
    "latency": latency,
    "fit_shared": lambda bytes: [int(bytes <= 96 * KIB)],
    "stream": lambda bytes, writes: [1500 if bytes <= 3 * MIB else 400 - 50 * writes],
}

for line in sys.stdin:
    verb, *words = line.split()
    numbers = {key: int(value) for key, value in (word.split("=") for word in words)}
    print(json.dumps(ANSWERS[verb](**numbers)), flush=True)
