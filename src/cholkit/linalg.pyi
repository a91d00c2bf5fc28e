# For type checkers, which cannot follow `cholkit._builtin` to runtime/linalg.py.

from contextlib import AbstractContextManager
from typing import NamedTuple, type_check_only

import torch

__all__ = [
    "cholesky",
    "cholesky_ex",
    "cholesky_inverse",
    "cholesky_solve",
    "explain",
    "install",
    "installed",
    "precompile",
    "solve_triangular",
    "uninstall",
]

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
def cholesky_inverse(
    input: torch.Tensor, upper: bool = False, *, out: torch.Tensor | None = None
) -> torch.Tensor: ...
def cholesky_solve(
    input: torch.Tensor,
    input2: torch.Tensor,
    upper: bool = False,
    *,
    out: torch.Tensor | None = None,
) -> torch.Tensor: ...
def solve_triangular(
    input: torch.Tensor,
    B: torch.Tensor,
    *,
    upper: bool,
    left: bool = True,
    unitriangular: bool = False,
    out: torch.Tensor | None = None,
) -> torch.Tensor: ...
def explain(
    input: torch.Tensor,
    *,
    upper: bool = False,
    through_torch: bool = False,
    sides: torch.Tensor | None = None,
) -> Explanation: ...
def install() -> None: ...
def installed() -> AbstractContextManager[None]: ...
def precompile(*capabilities: int) -> list[int]: ...
def uninstall() -> None: ...
