"""How much runs before a region to fill a simulator's caches. docs/results.md has the evidence."""

DEFAULT_WARMUP_SLICES = 1
