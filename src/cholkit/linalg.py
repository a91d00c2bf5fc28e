"""Torch's Cholesky, its solves and its inverse, faster for float32 on a GPU.

Call these functions directly, or `install()` them under torch's own.
"""

try:
    from cholkit.project.runtime.linalg import (
        cholesky,
        cholesky_ex,
        cholesky_inverse,
        cholesky_solve,
        explain,
        install,
        installed,
        precompile,
        report,
        solve_triangular,
        uninstall,
    )
except ModuleNotFoundError as error:
    error.add_note("cholkit.linalg needs the packages of: pip install 'cholkit[linalg]'")
    raise

__all__ = [
    "cholesky",
    "cholesky_ex",
    "cholesky_inverse",
    "cholesky_solve",
    "explain",
    "install",
    "installed",
    "precompile",
    "report",
    "solve_triangular",
    "uninstall",
]
