"""Our kernels under torch's dispatcher, in place of those of its own operators.

The device's kernels are replaced, and autograd's for an ordinary factorization. `torch.func`,
autocast and the compilers keep torch's own rules.
"""

import contextlib
import functools
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import torch

from ..tensors import TRITON_INTERPRETS
from .backward import AUTOGRAD_REPLACEMENTS
from .registration import open_library, register_kernel
from .replacements import REPLACEMENTS
from .reporting import CALLS

# A build of torch without CUDA has no such kernel to replace.
_HAS_CUDA_KERNEL = torch._C._dispatch_has_kernel_for_dispatch_key(
    "aten::linalg_cholesky_ex", "CUDA"
)
OVERRIDDEN_KEYS = ["CUDA"] * _HAS_CUDA_KERNEL + ["CPU"] * TRITON_INTERPRETS

_SERVED: dict[str, Callable[..., Any]] = REPLACEMENTS | {
    f"autograd {name}": kernel for name, kernel in AUTOGRAD_REPLACEMENTS.items()
}
HOLDERS: set[object] = set()  # `install`, and the open `installed` blocks of all threads.


def _kept_on_torch(name: str, default: Any) -> Any:
    """What all copies of this module in a process share."""
    return vars(torch.ops.aten.linalg_cholesky_ex).setdefault(name, default)


def _registration() -> Any:
    """`copies` has the replacements of each installed copy. The last of them is `serving`."""
    fresh = SimpleNamespace(lock=threading.Lock(), library=None, copies=[], serving=None)
    return _kept_on_torch("_cholkit_registration", fresh)


def _kernel_of_torch(name: str, key: str) -> Any:
    """Its first argument is a set of dispatch keys."""
    saved = _kept_on_torch("_kernels_before_cholkit", {})
    if (name, key) not in saved:
        saved[name, key] = torch.library.get_kernel(f"aten::{name}", key)
    return saved[name, key].call_boxed


def _key_set(key: str) -> torch._C.DispatchKeySet:
    return torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))


def _registered_kernel(
    shared: Any, name: str, theirs: Callable[..., Any], /, *arguments: Any, **options: Any
) -> Any:
    if (serving := shared.serving) is None:
        return theirs(*arguments, **options)
    return serving[name](theirs, *arguments, **options)


def _registered_autograd(
    shared: Any, name: str, theirs: Callable[..., Any], below: Callable[..., Any], ordinary: int,
    keys: Any, data: torch.Tensor, /, **options: bool,
) -> Any:  # fmt: skip
    is_ours = (serving := shared.serving) is not None and keys.raw_repr() == ordinary
    result = serving[name](below, data, options) if is_ours else None
    return theirs(keys, data, **options) if result is None else result


def _register(shared: Any) -> None:
    library = open_library("aten", "IMPL")
    register = functools.partial(register_kernel, library, allow_override=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for key in OVERRIDDEN_KEYS:
            bound = {
                name: (shared, name, functools.partial(_kernel_of_torch(name, key), _key_set(key)))
                for name in REPLACEMENTS
            }
            for name, arguments in bound.items():
                register(name, key, _registered_kernel, *arguments)
            above = f"Autograd{key}"
            below = functools.partial(_registered_kernel, *bound["linalg_cholesky_ex"])
            for name in AUTOGRAD_REPLACEMENTS:
                register(
                    name, above, _registered_autograd, shared, f"autograd {name}",
                    _kernel_of_torch(name, above), below,
                    (_key_set(key) | _key_set(above)).raw_repr(), with_keyset=True,
                )  # fmt: skip
    shared.library = library


def _hold(holder: object) -> None:
    shared = _registration()
    with shared.lock:
        if shared.library is None:
            _register(shared)
        if not HOLDERS:
            CALLS.clear()
            shared.copies.append(_SERVED)
            shared.serving = _SERVED
        HOLDERS.add(holder)


def _release(*holders: object) -> None:
    shared = _registration()
    with shared.lock:
        HOLDERS.difference_update(holders)
        if not HOLDERS:
            shared.copies = [each for each in shared.copies if each is not _SERVED]
            shared.serving = shared.copies[-1] if shared.copies else None
        # Torch rewrites its table and frees the kernel with no lock, under any thread that is in a
        # call. So beside other threads the kernels stay registered, and pass every call on.
        if shared.library and not shared.copies and len(sys._current_frames()) == 1:
            shared.library._destroy()
            shared.library = None


def install() -> None:
    """Makes torch's Cholesky, its solves and its inverse use our kernels, in the whole process.

    What they do not serve still goes to torch's own. A second call does nothing.
    """
    _hold(install)


def uninstall() -> None:
    """Gives every call back to torch's own kernels at once, even inside `with installed()`."""
    _release(*HOLDERS)


@contextlib.contextmanager
def installed() -> Iterator[None]:
    """`install()` for a block. Its end leaves an enclosing block, or `install()`, in effect."""
    holder = object()
    _hold(holder)
    try:
        yield
    finally:
        _release(holder)
