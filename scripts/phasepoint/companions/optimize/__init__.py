"""Rewrite CUDA kernels to use registers, L1 and shared memory (docs/companions/optimize.md)."""
