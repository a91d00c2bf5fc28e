"""Direct calls of the solves as torch operators, with the derivatives that torch gives its own."""

from typing import Any

import torch

from .differentiable import Derivatives, Tensors, define_operator
from .layout import transposed_if
from .solve_plans import solve
from .systems import Routine, new_result


def _trsm_kernel(
    triangle: torch.Tensor, sides: torch.Tensor, upper: bool, left: bool, unit: bool
) -> torch.Tensor:
    return solve(Routine("trsm", upper, left, unit), triangle, sides)


def _potrs_kernel(factor: torch.Tensor, sides: torch.Tensor, upper: bool) -> torch.Tensor:
    return solve(Routine("potrs", upper), factor, sides)


def _potri_kernel(factor: torch.Tensor, upper: bool) -> torch.Tensor:
    return solve(Routine("potri", upper), factor, factor)


def full_matmul(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """In float64 if TF32 or autocast would lose bits. To turn TF32 off would race with threads."""
    rounds = torch.backends.cuda.matmul.fp32_precision == "tf32"
    if rounds or torch._C._is_any_autocast_enabled():
        return (first.double() @ second.double()).to(first.dtype)
    return first @ second


def _triangle_of(matrices: torch.Tensor, upper: bool, unit: bool) -> torch.Tensor:
    return matrices.triu(int(unit)) if upper else matrices.tril(-int(unit))


def _factor_gradient(factor: torch.Tensor, upper: bool, of_matrix: torch.Tensor) -> torch.Tensor:
    """From the gradient of A = L L^T. The other triangle is never read, so it gets zero."""
    lower = transposed_if(upper, factor).tril()
    return transposed_if(upper, full_matmul(of_matrix + of_matrix.mT, lower).tril())


def _matrix_tangent(factor: torch.Tensor, upper: bool, of_factor: torch.Tensor) -> torch.Tensor:
    """That of A = L L^T."""
    lower, of_lower = (transposed_if(upper, each).tril() for each in (factor, of_factor))
    half = full_matmul(of_lower, lower.mT)
    return half + half.mT


class _SolveDerivatives(Derivatives):
    @staticmethod
    def needed(result: torch.Tensor, *tensors: torch.Tensor) -> Tensors:
        return tensors[0], result


class CholkitSolveTriangular(_SolveDerivatives):
    @staticmethod
    def gradients(ctx: Any, saved: Tensors, gradient: torch.Tensor) -> tuple[Any, ...]:
        (triangle, solutions), (upper, left, unit) = saved, ctx.options
        of_sides = TRSM_OPERATOR(triangle.mT, gradient, not upper, left, unit)
        if not ctx.needs_input_grad[0]:
            return None, of_sides
        whole = (
            full_matmul(-of_sides, solutions.mT) if left else full_matmul(solutions.mT, -of_sides)
        )
        return _triangle_of(whole, upper, unit), of_sides

    @staticmethod
    def tangent(ctx: Any, saved: Tensors, *tangents: torch.Tensor) -> torch.Tensor:
        (triangle, solutions), (upper, left, unit) = saved, ctx.options
        change = _triangle_of(tangents[0], upper, unit)
        moved = full_matmul(change, solutions) if left else full_matmul(solutions, change)
        result: torch.Tensor = TRSM_OPERATOR(triangle, tangents[1] - moved, upper, left, unit)
        return result


class CholkitCholeskySolve(_SolveDerivatives):
    @staticmethod
    def gradients(ctx: Any, saved: Tensors, gradient: torch.Tensor) -> tuple[Any, ...]:
        (factor, solutions), (upper,) = saved, ctx.options
        of_sides = POTRS_OPERATOR(factor, gradient, upper)
        if not ctx.needs_input_grad[0]:
            return None, of_sides
        return _factor_gradient(factor, upper, full_matmul(-of_sides, solutions.mT)), of_sides

    @staticmethod
    def tangent(ctx: Any, saved: Tensors, *tangents: torch.Tensor) -> torch.Tensor:
        (factor, solutions), (upper,) = saved, ctx.options
        moved = full_matmul(_matrix_tangent(factor, upper, tangents[0]), solutions)
        result: torch.Tensor = POTRS_OPERATOR(factor, tangents[1] - moved, upper)
        return result


class CholkitCholeskyInverse(_SolveDerivatives):
    @staticmethod
    def gradients(ctx: Any, saved: Tensors, gradient: torch.Tensor) -> tuple[Any, ...]:
        (factor, inverse), (upper,) = saved, ctx.options
        return (
            _factor_gradient(factor, upper, full_matmul(full_matmul(-inverse, gradient), inverse)),
        )

    @staticmethod
    def tangent(ctx: Any, saved: Tensors, *tangents: torch.Tensor) -> torch.Tensor:
        (factor, inverse), (upper,) = saved, ctx.options
        return full_matmul(
            full_matmul(-inverse, _matrix_tangent(factor, upper, tangents[0])), inverse
        )


TRSM_OPERATOR = define_operator(
    "solve_triangular(Tensor triangle, Tensor sides, bool upper, bool left, bool unit) -> Tensor",
    _trsm_kernel,
    lambda triangle, sides, *options: new_result("trsm", triangle, sides),
    CholkitSolveTriangular,
)
POTRS_OPERATOR = define_operator(
    "cholesky_solve(Tensor factor, Tensor sides, bool upper) -> Tensor",
    _potrs_kernel,
    lambda factor, sides, upper: new_result("potrs", factor, sides),
    CholkitCholeskySolve,
)
POTRI_OPERATOR = define_operator(
    "cholesky_inverse(Tensor factor, bool upper) -> Tensor",
    _potri_kernel,
    lambda factor, upper: new_result("potri", factor, factor),
    CholkitCholeskyInverse,
)
