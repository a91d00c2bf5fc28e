"""Our kernels under torch's dispatcher, in place of those of `aten::linalg_cholesky_ex`.

Only the device's kernel is replaced. Autograd, `torch.func`, autocast and the compilers lie above
it, and keep torch's own rules.
"""

import contextlib
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import torch

from runtime.library.outputs import check_info, output_mismatch, write_output
from runtime.library.plans import plan_for
from runtime.library.registration import open_library, register_kernel
from runtime.tensors import TRITON_INTERPRETS


def _kernel_of_torch(name: str, key: str) -> Any:
    """Kept on torch's operator: another copy of this module would otherwise save our kernel."""
    saved = vars(torch.ops.aten.linalg_cholesky_ex).setdefault("_kernels_before_cholkit", {})
    if (name, key) not in saved:
        saved[name, key] = torch.library.get_kernel(f"aten::{name}", key)
    return saved[name, key].call_boxed


def _override_kernels(library: torch.library.Library, key: str) -> None:
    theirs = _kernel_of_torch("linalg_cholesky_ex", key)
    theirs_out = _kernel_of_torch("linalg_cholesky_ex.L", key)
    keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))

    # The dispatcher leaves out options at their defaults. Passing on only the rest saves time.
    def ours(data: torch.Tensor, **options: bool) -> Any:
        run = plan_for(data, options.get("upper", False), True).run
        if run is None:
            return theirs(keys, data, **options)
        results = run(data)
        if options.get("check_errors"):
            check_info(results[1], "linalg.cholesky_ex")
        return results

    def ours_out(
        data: torch.Tensor, *, L: torch.Tensor, info: torch.Tensor, **options: bool
    ) -> Any:
        run = plan_for(data, options.get("upper", False), True).run
        if run is None or output_mismatch(data, L, info):  # Torch words its own errors.
            return theirs_out(keys, data, L=L, info=info, **options)
        results = tuple(map(write_output, (L, info), run(data)))
        if options.get("check_errors"):
            check_info(info, "linalg.cholesky_ex")
        return results

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        register_kernel(library, "linalg_cholesky_ex", key, ours, allow_override=True)
        register_kernel(library, "linalg_cholesky_ex.L", key, ours_out, allow_override=True)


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
    """Makes `torch.linalg.cholesky` and `cholesky_ex` use our kernels, in the whole process.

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
