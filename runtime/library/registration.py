"""Registers Python functions as kernels of torch's dispatcher."""

import functools
from collections.abc import Callable
from typing import Any

import torch


def open_library(namespace: str, kind: str) -> Any:
    """Its registrations last as long as it does."""
    return torch.library.Library(namespace, kind)  # type: ignore[no-untyped-call]


def register_kernel(
    library: torch.library.Library,
    name: str,
    key: str,
    kernel: Callable[..., Any],
    *first_arguments: object,
    **options: bool,
) -> None:
    """Also keeps Dynamo out of the kernel, which it would trace when uncompiled code calls it.

    `torch.compiler.disable` does the same, but imports Dynamo and adds time to every call.
    """
    frames: Any = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(kernel.__code__, frames._FrameExecStrategy(skip, skip))
    bound = functools.partial(kernel, *first_arguments)
    library.impl(name, bound, key, **options)  # type: ignore[no-untyped-call]
