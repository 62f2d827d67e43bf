"""XPU-Point's profiler and timer."""
