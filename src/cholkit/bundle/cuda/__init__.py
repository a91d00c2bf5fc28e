"""CUDA and C++ sources: inlining their headers, and compiling the result."""
