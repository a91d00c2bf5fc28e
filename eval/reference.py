"""The names that a submission may import from the board's `reference` module."""

import torch
from checks import check_factors
from inputs import generate_input

from cholkit.harness.hooks import CheckError
from task import input_t, output_t

__all__ = ["check_implementation", "generate_input", "ref_kernel"]


def ref_kernel(data: input_t) -> output_t:
    """Torch's factorization, without its wait for the status: the baseline of every speed-up."""
    factor: output_t = torch.linalg.cholesky_ex(data)[0]
    return factor


def check_implementation(data: input_t, output: output_t) -> tuple[bool, str]:
    try:
        return True, f"residual of {check_factors([data], [output]):.3g} units"
    except CheckError as error:
        return False, str(error)
