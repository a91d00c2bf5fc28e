"""A faster `torch.linalg.cholesky` and `cholesky_ex` for float32 on a GPU.

Call `cholesky` and `cholesky_ex` directly, or `install()` them under torch's own functions.
"""

try:
    from cholkit._builtin.runtime.linalg import (
        cholesky,
        cholesky_ex,
        explain,
        install,
        installed,
        precompile,
        uninstall,
    )
except ModuleNotFoundError as error:
    error.add_note("cholkit.linalg needs the packages of: pip install 'cholkit[linalg]'")
    raise

__all__ = ["cholesky", "cholesky_ex", "explain", "install", "installed", "precompile", "uninstall"]
