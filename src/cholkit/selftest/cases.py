"""The calls that the self-test makes, and how it measures each beside torch's."""

import math
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch

# With its condition under 10, a matrix's result should be this near to torch's in float64.
SMALL_ERROR = {torch.float32: 2e-6, torch.float64: 2e-14}
TIMED_SECONDS = 0.1

TORCH = SimpleNamespace(
    cholesky_ex=torch.linalg.cholesky_ex,
    solve_triangular=torch.linalg.solve_triangular,
    cholesky_solve=torch.cholesky_solve,
    cholesky_inverse=torch.cholesky_inverse,
)


def _with_backward(linalg: Any, matrices: torch.Tensor, gradient: torch.Tensor) -> torch.Tensor:
    matrices = matrices.detach().requires_grad_()
    # Autograd's own thread aborts the process if it is still cleaning up when Python exits.
    with torch.autograd.set_multithreading_enabled(False):
        return torch.autograd.grad(linalg.cholesky_ex(matrices).L, matrices, gradient)[0]


# Each takes a library, matrices or their factors, and right-hand sides.
ROUTINES: dict[str, Callable[..., torch.Tensor]] = {
    "cholesky": lambda linalg, matrices, _: linalg.cholesky_ex(matrices).L,
    "and backward": _with_backward,
    "cholesky_solve": lambda linalg, lower, sides: linalg.cholesky_solve(sides, lower),
    "solve_triangular": lambda linalg, *system: linalg.solve_triangular(*system, upper=False),
    "cholesky_inverse": lambda linalg, lower, _: linalg.cholesky_inverse(lower),
}


class Case(NamedTuple):
    routine: str
    batch: int
    n: int
    columns: int = 0  # Of the right-hand sides. An inverse and a backward pass have n.
    dtype: torch.dtype = torch.float32

    def __str__(self) -> str:
        shape = f"{self.batch}x{self.n}" + f"x{self.columns}" * bool(self.columns)
        return f"{self.routine} {shape}" + ", float64" * (self.dtype is torch.float64)


# Each engine of each card's shipped routes, with aligned rows and without.
CASES = [
    *(Case("cholesky", *shape) for shape in [(16384, 7), (4096, 32), (256, 127), (64, 192)]),
    *(Case("cholesky", *shape) for shape in [(64, 256), (16, 512), (30, 1001), (1, 4096)]),
    Case("cholesky", 1, 9300),
    Case("cholesky_solve", 16384, 8, 3),
    Case("cholesky_solve", 1, 2048, 1),
    Case("solve_triangular", 512, 100, 100),
    Case("solve_triangular", 2, 2047, 2047),
    Case("cholesky_inverse", 64, 128, 128),
    Case("cholesky_inverse", 2, 2048, 2048),
    Case("and backward", 16, 512, 512),
]
CASES += [
    case._replace(dtype=torch.float64)
    for case in [
        *(Case("cholesky", *shape) for shape in [(16384, 7), (256, 31), (256, 128), (300, 255)]),
        *(Case("cholesky", *shape) for shape in [(2, 1001), (1, 6200)]),
        *(case for case in CASES if case.columns),
        Case("cholesky_solve", 16, 512, 64),
    ]
]


class Outcome(NamedTuple):
    engine: str
    error: float
    torchs_error: float
    seconds: float
    torchs_seconds: float
    fault: str  # Empty if it passed.


def run_case(linalg: Any, case: Case, device: str) -> Outcome:
    routine, (data, sides) = ROUTINES[case.routine], _inputs(case, device)
    exact = routine(TORCH, data.double(), sides.double())
    found = routine(linalg, data, sides)
    error, torchs_error = _distance(found, exact), _distance(routine(TORCH, data, sides), exact)
    del exact
    fault = ""
    if not error <= max(SMALL_ERROR[case.dtype], 4 * torchs_error):
        fault = "the result is wrong"
    elif not torch.equal(found, routine(linalg, data, sides)):
        fault = "a second call gives other bits"
    elif case.routine == "cholesky" and not _names_the_failed_minor(linalg, data):
        fault = "info is wrong"
    engine = linalg.explain(data, sides=sides if case.columns else None).engine
    ours, torchs = (_seconds(routine, each, data, sides) for each in (linalg, TORCH))
    return Outcome(engine, error, torchs_error, ours, torchs, fault)


def _inputs(case: Case, device: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Symmetric noise of this size has its eigenvalues within about 2 of zero."""
    generator = torch.Generator(device).manual_seed(0)
    noise, sides = (
        torch.empty(case.batch, case.n, columns, dtype=case.dtype, device=device).uniform_(
            -1, 1, generator=generator
        )
        for columns in (case.n, case.columns)
    )
    data = (noise + noise.mT) / math.sqrt(case.n)
    data.diagonal(0, 1, 2).add_(6)
    is_factored = case.routine not in ("cholesky", "and backward")
    return torch.linalg.cholesky(data) if is_factored else data, sides


def _distance(found: torch.Tensor, exact: torch.Tensor) -> float:
    """Relative, for the worst matrix of the batch."""
    return float((torch.linalg.matrix_norm(found - exact) / torch.linalg.matrix_norm(exact)).max())


def _names_the_failed_minor(linalg: Any, matrices: torch.Tensor) -> bool:
    spoilt, row = matrices.clone(), matrices.shape[-1] // 2
    spoilt[-1, row, row] = -1
    return bool(linalg.cholesky_ex(spoilt).info.tolist() == [0] * (len(spoilt) - 1) + [row + 1])


def _seconds(routine: Callable[..., torch.Tensor], *arguments: Any) -> float:
    """For one of many calls back to back, host time included."""

    def timed(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls - 1):
            routine(*arguments)
        routine(*arguments)[0, 0, 0].item()  # Waits for the GPU.
        return (time.perf_counter() - start) / calls

    timed(1)  # The checks' work may still be queued.
    return timed(max(1, int(TIMED_SECONDS / timed(1))))
