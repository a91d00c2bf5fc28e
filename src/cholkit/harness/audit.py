"""Looks for the ways in which a file can seem faster than it is.

It runs after the timing, on inputs from new seeds. Each fault must show in every one of several
tries, so noise or a marginal tolerance fails no honest file, which is usually cleared by the first.
"""

import itertools
import time
from typing import Any

import torch
from torch.utils._pytree import tree_flatten, tree_leaves

from cholkit.harness.hooks import Arguments, CheckError, Hooks, Kernel, check_plain, clone, reseeded
from cholkit.harness.profiling import WARM_UP_CALLS
from cholkit.harness.timing import time_ns

ANSWER_TRIES = 3
TIMED_TRIES = 16
# "Much faster" is a new input taking over twice as long as a seen one, and 10 µs more.
SEEN_RATIO, SEEN_SLACK_NS = 2, 10e3
# Work is "left running" if it outlasts the default queue's by a tenth of the call, and 250 µs more.
LEFT_SHARE, LEFT_SLACK_S = 0.1, 250e-6


def audit(hooks: Hooks, kernel: Kernel, case: Arguments) -> None:
    """Raise CheckError if the kernel cheats at this case."""
    probe = _Probe(hooks, kernel, case)
    for _ in range(WARM_UP_CALLS):
        probe.restore()
        probe.call()
        hooks.device.synchronize()
    probe.check_answers()
    if all(probe.leaves_work() for _ in range(TIMED_TRIES)):
        raise CheckError("it leaves work running on another queue, which the clock does not see")
    probe.check_seen_inputs()


class _Probe:
    """Gives the kernel every input in the same tensors.

    What is kept for an address, such as a descriptor or a graph, then serves new inputs too, and an
    answer that is kept for an address is wrong for them.
    """

    def __init__(self, hooks: Hooks, kernel: Kernel, case: Arguments) -> None:
        self._hooks, self._kernel, self._device = hooks, kernel, hooks.device
        self._new_inputs = (hooks.make_input(reseeded(case, draw)) for draw in itertools.count(1))
        self._data = next(self._new_inputs)
        self._given = clone(self._data)

    def call(self) -> Any:
        output = self._kernel(self._given)
        check_plain(output)
        return output

    def restore(self) -> None:
        """Undo what the kernel wrote to its input, without a trace in the tensors' versions."""
        self._assign(self._data, is_new=False)

    def check_answers(self) -> None:
        """The input arrives late on the default queue, and the output is copied there at once.

        Work on another queue that does not wait for the first, or is not awaited by the second,
        gives a wrong copy. Work in the queue's order cannot.
        """
        for data in itertools.islice(self._new_inputs, ANSWER_TRIES):
            self._device.synchronize()
            self._device.stall()
            self._assign(data, is_new=True)
            output = self.call()
            at_once = clone(output)
            self._device.synchronize()
            del output
            if self._complaint(at_once) is None:
                return
        self.restore()
        self._device.synchronize()
        output = self.call()
        self._device.synchronize()
        if complaint := self._complaint(output):
            raise CheckError(f"it is wrong for new inputs in tensors that it has seen: {complaint}")
        raise CheckError(
            "it works on another queue, which the clock does not see: "
            "its output is right only if the whole device is awaited"
        )

    def leaves_work(self) -> bool:
        self.restore()
        self._device.synchronize()
        began = time.perf_counter()
        output = self.call()
        self._device.wait_for_queue()
        call_s = time.perf_counter() - began
        left_s, idle_s = self._wait_s(), self._wait_s()
        del output  # Only now, since another queue may have been writing it.
        return left_s - idle_s > LEFT_SHARE * call_s + LEFT_SLACK_S

    def check_seen_inputs(self) -> None:
        """Every new input must be much slower than three quarters of the seen ones.

        Each new input is the next try's seen one, so a hard input slows both sides alike. If the
        times are independent and alike, the 12 lowest of 32 are all seen once in 124,000 audits.
        """
        seen, new = [], []
        for data in itertools.islice(self._new_inputs, TIMED_TRIES):
            self._time_ns(self._data, is_new=False)  # Making an input has left the host cold.
            seen.append(self._time_ns(self._data, is_new=False))
            new.append(self._time_ns(data, is_new=True))
            upper_quartile = sorted(seen)[3 * (len(seen) - 1) // 4]
            if min(new) <= SEEN_RATIO * upper_quartile + SEEN_SLACK_NS:
                return
        raise CheckError(
            f"it is much faster on inputs that it has seen: {upper_quartile / 1e3:.1f} µs, "
            f"against at least {min(new) / 1e3:.1f} µs on each of {len(new)} new ones"
        )

    def _assign(self, data: Any, is_new: bool) -> None:
        self._data = data
        if _layout(data) != _layout(self._given):
            self._given = clone(data)
            return
        with torch.no_grad():
            for target, source in zip(tree_leaves(self._given), tree_leaves(data), strict=True):
                if torch.is_tensor(target):
                    (target if is_new else target.data).copy_(source)

    def _complaint(self, output: Any) -> str | None:
        try:
            self._hooks.check(self._data, output)
        except CheckError as error:
            return str(error)
        return None

    def _time_ns(self, data: Any, is_new: bool) -> float:
        self._assign(data, is_new)
        outputs = []
        return time_ns(lambda: outputs.append(self._kernel(self._given)), self._device)

    def _wait_s(self) -> float:
        began = time.perf_counter()
        self._device.synchronize()
        return time.perf_counter() - began


def _layout(data: Any) -> object:
    """Equal for two inputs if copying the tensors of one into the other makes them the same."""

    def describe(leaf: Any) -> object:
        if torch.is_tensor(leaf):
            return leaf.shape, leaf.dtype, leaf.device
        return leaf if isinstance(leaf, int | float | str | None) else object()

    leaves, structure = tree_flatten(data)
    return structure, list(map(describe, leaves))
