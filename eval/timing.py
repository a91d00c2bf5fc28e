"""The Cholesky board's repeat, one call for each of several inputs, and its plans."""

from collections.abc import Callable, Sequence

from torch import Tensor

from cholkit.harness.devices import Device
from cholkit.harness.timing import Plan, Stats, time_ns

Kernel = Callable[[Tensor], Tensor]

REHEARSAL = Plan(20, max_timed_s=0.1, check_every_repeat=False)
BASELINE = Plan(10, max_wall_s=0.1, check_every_repeat=False, discarded_repeats=1)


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
