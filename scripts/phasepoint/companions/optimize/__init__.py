"""Rewrite CUDA kernels to make better use of L1 and shared memory (docs/optimize.md)."""
