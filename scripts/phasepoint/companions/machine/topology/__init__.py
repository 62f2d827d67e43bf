"""Measure the memory hierarchy of a GPU, after mt4g, and of the CPU."""
