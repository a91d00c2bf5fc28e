# For type checkers, which cannot follow `cholkit._builtin` to runtime/linalg.py.

from contextlib import AbstractContextManager
from typing import NamedTuple, type_check_only

import torch

__all__ = ["cholesky", "cholesky_ex", "explain", "install", "installed", "precompile", "uninstall"]

@type_check_only
class CholeskyResult(NamedTuple):
    L: torch.Tensor
    info: torch.Tensor

@type_check_only
class Explanation(NamedTuple):
    engine: str
    reason: str

def cholesky(
    input: torch.Tensor, *, upper: bool = False, out: torch.Tensor | None = None
) -> torch.Tensor: ...
def cholesky_ex(
    input: torch.Tensor,
    *,
    upper: bool = False,
    check_errors: bool = False,
    out: tuple[torch.Tensor, torch.Tensor] | None = None,
) -> CholeskyResult: ...
def explain(
    input: torch.Tensor, *, upper: bool = False, through_torch: bool = False
) -> Explanation: ...
def install() -> None: ...
def installed() -> AbstractContextManager[None]: ...
def precompile(*capabilities: int) -> list[int]: ...
def uninstall() -> None: ...
