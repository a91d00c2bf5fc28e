"""Our kernels under torch's dispatcher, in place of those of its own operators.

Only the device's kernel is replaced. Autograd, `torch.func`, autocast and the compilers lie above
it, and keep torch's own rules.
"""

import contextlib
import functools
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import torch

from runtime.library.registration import open_library, register_kernel
from runtime.library.replacements import REPLACEMENTS
from runtime.tensors import TRITON_INTERPRETS


def _kernel_of_torch(name: str, key: str) -> Any:
    """Kept on torch's operator: another copy of this module would otherwise save our kernel."""
    saved = vars(torch.ops.aten.linalg_cholesky_ex).setdefault("_kernels_before_cholkit", {})
    if (name, key) not in saved:
        saved[name, key] = torch.library.get_kernel(f"aten::{name}", key)
    return saved[name, key].call_boxed


def _override_kernels(library: torch.library.Library, key: str) -> None:
    keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name, ours in REPLACEMENTS.items():
            theirs = functools.partial(_kernel_of_torch(name, key), keys)
            register_kernel(library, name, key, ours, theirs, allow_override=True)


class _Override:
    """Registered while it has a holder: `install`, or an open `installed` block of any thread."""

    def __init__(self) -> None:
        self.holders: set[object] = set()
        self._lock = threading.Lock()
        self._library: Any = None

    def hold(self, holder: object) -> None:
        with self._lock:
            if not self.holders:
                library = open_library("aten", "IMPL")
                for key in OVERRIDDEN_KEYS:
                    _override_kernels(library, key)
                self._library = library
            self.holders.add(holder)

    def release(self, *holders: object) -> None:
        with self._lock:
            self.holders.difference_update(holders)
            if self._library is not None and not self.holders:
                self._library._destroy()
                self._library = None


# A build of torch without CUDA has no such kernel to replace.
_HAS_CUDA_KERNEL = torch._C._dispatch_has_kernel_for_dispatch_key(
    "aten::linalg_cholesky_ex", "CUDA"
)
OVERRIDDEN_KEYS = ["CUDA"] * _HAS_CUDA_KERNEL + ["CPU"] * TRITON_INTERPRETS
OVERRIDE = _Override()


def install() -> None:
    """Makes torch's Cholesky, its solves and its inverse use our kernels, in the whole process.

    What they do not serve still goes to torch's own. A second call does nothing.
    """
    OVERRIDE.hold(install)


def uninstall() -> None:
    """Restores torch's own kernels at once, even inside `with installed()`."""
    OVERRIDE.release(*OVERRIDE.holders)


@contextlib.contextmanager
def installed() -> Iterator[None]:
    """`install()` for a block. Its end leaves an enclosing block, or `install()`, in effect."""
    holder = object()
    OVERRIDE.hold(holder)
    try:
        yield
    finally:
        OVERRIDE.release(holder)
