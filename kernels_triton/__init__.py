"""Triton kernels, each beside its launcher."""
