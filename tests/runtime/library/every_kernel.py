"""What `make sanitize` watches of the library: its own kernels, in both memory orders."""

import sys

import torch

from cholkit import linalg
from tests.backward_errors import error_of_gradient, error_of_inverse, error_of_solve, square_of
from tests.matrices import assert_is_factor, board_input, factor_of, normal

for n in (1, 3, 8, 15, 16, 17, 32, 60, 64, 129, 192, 193, 256, 257, 320, 321, 388):
    matrices = board_input(131 if n <= 16 else 3, n)
    matrices[-1, -1, -1] = -1
    for data in (matrices, matrices.mT):
        with linalg.installed():
            results = [linalg.cholesky_ex(data), torch.linalg.cholesky_ex(data)]
        for factor, info in results:
            assert info[-1] == n
            assert_is_factor(matrices[:-1].cpu(), factor[:-1].cpu())
    print("library", n, flush=True)

# The wide engine, at a size that a sanitizer can bear.
dispatcher = sys.modules[linalg.cholesky.__module__].DISPATCHER
wide = dispatcher.engine(0, "wide", {"width": 128, "tail": 0, "band": 128, "group": 2})
for n in (320, 257):
    matrices = board_input(2, n)
    assert_is_factor(matrices.cpu(), wide(matrices).cpu())

# The solves: tiny, trsv at each width, resident at each, and dataflow at both heights.
SOLVES = [
    (70, 2, 1),
    (70, 3, 3),
    (9, 8, 300),
    (9, 15, 5),
    (3, 17, 1),
    (3, 40, 6),
    (3, 99, 1),
    (3, 600, 1),
]
SOLVES += [(3, 300, 7), (70, 20, 33), (70, 63, 20), (12, 128, 140), (2, 388, 388), (20, 193, 130)]
for batch, n, columns in SOLVES:
    lower, sides = factor_of(batch, n), normal(batch, n, columns)
    for stored in (lower, lower.mT.contiguous().mT):
        assert error_of_solve(square_of(lower), sides, linalg.cholesky_solve(sides, stored)) < 1e-6
        assert error_of_inverse(lower, linalg.cholesky_inverse(stored)) < 1e-6
    matrices = square_of(lower).float().requires_grad_()
    (gradient,) = torch.autograd.grad(linalg.cholesky(matrices), matrices, lower)
    assert error_of_gradient(lower, lower, gradient) < 1e-6
    print("solves", n, linalg.explain(lower, sides=sides).engine, flush=True)
