"""One case of `stress`: the board's checks, on an input that torch can factor."""

import torch
from checks import ResidualError, check_factors, without_tf32
from stress_inputs import generate_stress_input
from timing import Kernel
from torch import Tensor
from trials import check_input

from cholkit.harness.devices import Device
from cholkit.harness.hooks import CheckError, Fields
from task import TestSpec


def run_stress(kernel: Kernel, spec: TestSpec, device: Device) -> Fields:
    matrix = generate_stress_input(spec)
    if fields := uncounted(matrix):
        return fields
    try:
        return check_input(kernel, matrix, device, second_call=False)
    except ResidualError as error:
        return {"units": error.units, "error": str(error), "status": "fail"}


def uncounted(matrix: Tensor) -> Fields | None:
    """The row of a case that torch fails too."""
    objection = _torch_failure(matrix)
    return (
        {"message": f"torch fails too: {objection}", "status": "uncounted"} if objection else None
    )


@without_tf32()
def _torch_failure(matrix: Tensor) -> str | None:
    factor, status = torch.linalg.cholesky_ex(matrix)
    if status.any():
        return "it finds a pivot that is not positive"
    try:
        check_factors([matrix], [factor])
    except CheckError as error:
        return str(error)
    return None
