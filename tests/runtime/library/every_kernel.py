"""What `make sanitize` watches of the library: its own kernels, in both memory orders."""

import torch

from cholkit import linalg
from tests.matrices import assert_is_factor, board_input

for n in (1, 3, 8, 15, 16, 17, 32, 60, 64, 129, 256, 257, 320, 321, 388):
    matrices = board_input(131 if n <= 16 else 3, n)
    matrices[-1, -1, -1] = -1
    for data in (matrices, matrices.mT):
        with linalg.installed():
            results = [linalg.cholesky_ex(data), torch.linalg.cholesky_ex(data)]
        for factor, info in results:
            assert info[-1] == n
            assert_is_factor(matrices[:-1].cpu(), factor[:-1].cpu())
    print("library", n, flush=True)
