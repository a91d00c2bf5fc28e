"""CUDA and C++ sources: inlining their headers."""
