"""Hand the regions to a simulator or profiler (docs/simulators.md)."""
