"""The Cholesky board's repeat, one call for each of several inputs, and its plans."""

from collections.abc import Callable, Sequence

from devices import Device
from torch import Tensor

from cholkit.grade.harness.timing import BASELINE, QUICK, Plan, Stats, time_ns

__all__ = ["BASELINE", "QUICK", "Plan", "Stats"]

Kernel = Callable[[Tensor], Tensor]

REHEARSAL = Plan(20, max_timed_s=0.1, check_every_repeat=False)
BENCHMARK = Plan(200, max_timed_s=10)
RANKED = Plan(1000, max_timed_s=30)


def time_kernel(
    kernel: Kernel,
    inputs: Sequence[Tensor],
    outputs: list[Tensor],
    device: Device,
    plan: Plan,
    check: Callable[[list[Tensor]], None] = lambda outputs: None,
) -> Stats:
    """Time one call per input, repeatedly, and check every repeat or the last, as the plan says.

    `outputs` arrives with the warm-up's results, and each repeat replaces its contents. So, as on
    the board, the previous results live through a repeat and are freed inside its timed region.
    """

    def call() -> None:
        outputs[:] = [kernel(data) for data in inputs]

    return plan.sample(lambda: time_ns(call, device) / len(inputs), lambda: check(outputs))


def take_turns(
    kernels: Sequence[Kernel], measure: Callable[[Kernel], Stats], rounds: int
) -> list[list[float]]:
    """Each kernel's mean in each round. In turns, so that a drifting clock meets them all."""
    means = [[measure(kernel).mean for kernel in kernels] for _ in range(rounds)]
    return [list(of_kernel) for of_kernel in zip(*means, strict=True)]
