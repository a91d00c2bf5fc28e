"""One shape of `validate`: train with the kernel and with torch, then apply the pass conditions."""

import statistics
import time
from dataclasses import dataclass, field

import torch
from checks import check_form, frobenius_residual
from reference import ref_kernel
from timing import Kernel
from torch import Tensor
from training import DAMPINGS, Regression, train
from trials import CholeskyWatch

from cholkit.harness.devices import Device
from cholkit.harness.hooks import CheckError, Fields
from task import TestSpec

UPPER_LIMIT = 1e-5
FROBENIUS_LIMIT = 5e-4
LOSS_MARGIN = 0.05  # Of torch's improvement.
MEASURED_STEPS = (0, len(DAMPINGS) - 1)
WARM_UPS = 3
REPEATS = 5


@dataclass
class Inspector:
    """Calls the kernel for the training loop, and keeps the worst of what it sees."""

    kernel: Kernel
    upper: float = 0.0
    frobenius: float = 0.0
    cholesky_calls: set[str] = field(default_factory=set)

    def __call__(self, step: int, fisher: Tensor) -> Tensor:
        watch = CholeskyWatch()  # type: ignore[no-untyped-call]
        with watch:
            factor = self.kernel(fisher.clone())
        self.cholesky_calls |= watch.operators
        check_form(fisher, factor)
        if not factor.isfinite().all():
            raise CheckError(f"step {step + 1}: the output holds NaN or Inf")
        if step in MEASURED_STEPS:
            if factor.diagonal(0, -2, -1).amin() <= 0:
                raise CheckError(f"step {step + 1}: the diagonal is not positive")
            self.upper = max(self.upper, factor.triu(1).abs().amax().item())
            self.frobenius = max(self.frobenius, frobenius_residual([fisher], [factor]))
        return factor


def run_validation(kernel: Kernel, spec: TestSpec, device: Device) -> Fields:
    with torch.no_grad():
        problem = Regression.draw(spec["batch"], spec["n"], spec["seed"])
        initial, *_, torch_loss = train(problem, lambda _, fisher: ref_kernel(fisher))
        seen = Inspector(kernel)
        loss = train(problem, seen)[-1]
        *_, first_fisher = problem.linearize(problem.zero_weights(), DAMPINGS[0])
        torch_ns = median_wall_ns(ref_kernel, first_fisher, device)
        median_ns = median_wall_ns(kernel, first_fisher, device)

    loss_limit = torch_loss + LOSS_MARGIN * (initial - torch_loss)
    conditions = [
        (seen.upper <= UPPER_LIMIT, f"the upper triangle is over {UPPER_LIMIT:g}"),
        (seen.frobenius <= FROBENIUS_LIMIT, f"the Frobenius residual is over {FROBENIUS_LIMIT:g}"),
        (loss <= loss_limit, f"the loss misses torch's improvement by over {LOSS_MARGIN:.0%}"),
        (median_ns <= torch_ns, "it is slower than torch"),
        (not seen.cholesky_calls, f"it calls {', '.join(sorted(seen.cholesky_calls))}"),
    ]
    figures: Fields = {
        "upper": seen.upper,
        "frobenius": seen.frobenius,
        "initial-loss": initial,
        "loss": loss,
        "baseline-loss": torch_loss,
        "median": median_ns,
        "baseline": torch_ns,
    }
    if faults := [fault for holds, fault in conditions if not holds]:
        return {**figures, "error": "; ".join(faults), "status": "fail"}
    return {**figures, "status": "pass"}


def median_wall_ns(kernel: Kernel, matrix: Tensor, device: Device) -> float:
    """A call on the host's clock. As for the organisers, it includes a copy in and a copy out."""
    samples = []
    for _ in range(WARM_UPS + REPEATS):
        device.synchronize()
        began = time.perf_counter_ns()
        kernel(matrix.clone()).clone()
        device.synchronize()
        samples.append(time.perf_counter_ns() - began)
    return statistics.median(samples[WARM_UPS:])
