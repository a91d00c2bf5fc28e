"""One case, tested or timed. A trial returns the protocol's keys for its row, or raises."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any

import torch
from checks import check_factors, check_form, check_separate, check_unchanged, frobenius_residual
from inputs import generate_input
from reference import ref_kernel
from timing import BASELINE, REHEARSAL, Kernel, time_kernel
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from cholkit.harness.devices import Device
from cholkit.harness.hooks import Fields, Workload
from cholkit.harness.timing import Plan, Stats
from task import TestSpec

MAX_INPUTS = 50
INPUT_BYTES = 256 << 20
SEED_STEP = 42
# An engine may keep state, so its first call does not speak for the later ones.
TUNER_CHECKED_INPUTS = 3


class CholeskyWatch(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """Notices torch's own Cholesky, under whichever name it is called."""

    called = False
    # What `validate` objects to: any operator with the word in its name, a file's own too.
    operators: frozenset[str] = frozenset()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.overloadpacket.__name__ in ("cholesky", "linalg_cholesky", "linalg_cholesky_ex"):
            self.called |= func.namespace == "aten"
        if "cholesky" in str(func).lower():
            self.operators |= {str(func)}
        return func(*args, **(kwargs or {}))


def run_test(kernel: Kernel, spec: TestSpec, device: Device, second_call: bool) -> Fields:
    return check_input(kernel, generate_input(**spec), device, second_call)


def check_input(kernel: Kernel, matrix: Tensor, device: Device, second_call: bool) -> Fields:
    inputs = [matrix]
    # Many files send CPU tensors to torch, which proves nothing about their kernels.
    watch = None if device.is_gpu else CholeskyWatch()  # type: ignore[no-untyped-call]
    with watch or nullcontext():
        outputs = _call_on_clones(kernel, inputs, device, second_call)
    fields: Fields = {"units": check_factors(inputs, outputs)}
    if watch and watch.called:
        fields["computed-by"] = "torch"
    return {**fields, "status": "pass"}


def input_count(input_bytes: int) -> int:
    """As many inputs as fill 256 MiB, so that no call finds its input in L2."""
    return min(max(INPUT_BYTES // input_bytes, 1), MAX_INPUTS)


def benchmark_inputs(spec: TestSpec) -> list[Tensor]:
    count = input_count(4 * spec["batch"] * spec["n"] ** 2)
    specs: list[TestSpec] = [{**spec, "seed": spec["seed"] + SEED_STEP * i} for i in range(count)]
    return [generate_input(**each) for each in specs]


class Inputs(Workload):
    """The board's workload: a repeat calls the kernel once on each input, with no clone between."""

    def __init__(self, spec: TestSpec, device: Device, is_first: bool) -> None:
        self._device, self._is_first = device, is_first
        self._inputs = benchmark_inputs(spec)
        self._originals = [data.clone() for data in self._inputs]
        self.data, self.calls = self._inputs[0], len(self._inputs)

    def benchmark(self, kernel: Kernel, plan: Plan) -> Fields:
        inputs, originals, device = self._inputs, self._originals, self._device
        residuals: list[float] = []

        def check(outputs: list[Tensor]) -> None:
            _check_ownership(originals, inputs, outputs)
            residuals.append(check_factors(originals, outputs))

        if self._is_first:
            self.rehearse(kernel)
        outputs = _call_on_clones(kernel, inputs, device)
        if plan.check_every_repeat:
            residuals.append(check_factors(originals, outputs))
        stats = time_kernel(kernel, inputs, outputs, device, plan, check)
        frobenius = frobenius_residual(originals, outputs)
        return {"units": max(residuals), "frobenius": frobenius, **asdict(stats)}

    def rehearse(self, kernel: Kernel) -> None:
        """Run the case in advance, to raise the clocks and fill the allocator's pool."""
        outputs = _call_on_clones(kernel, self._inputs, self._device)
        time_kernel(kernel, self._inputs, outputs, self._device, REHEARSAL)
        check_unchanged(self._originals, self._inputs)

    def time(self, kernel: Kernel, plan: Plan) -> Stats:
        stats = time_kernel(kernel, self._inputs, [], self._device, plan)
        check_unchanged(self._originals, self._inputs)
        return stats

    def time_baseline(self) -> Stats:
        return time_kernel(ref_kernel, self._inputs, [], self._device, BASELINE)

    def test(self, kernel: Kernel) -> None:
        for data in self._inputs[:TUNER_CHECKED_INPUTS]:
            check_input(kernel, data, self._device, second_call=True)

    def is_intact(self) -> bool:
        return all(map(torch.equal, self._originals, self._inputs))


def _call_on_clones(
    kernel: Kernel, inputs: Sequence[Tensor], device: Device, second_call: bool = True
) -> list[Tensor]:
    """Call the kernel once for each input, and require that it keeps to its own memory."""
    originals = list(inputs)
    if second_call and len(originals) == 1:
        # A reused buffer shows only in a second call. Scaling by four is exact and needs no draw.
        originals.append(4 * inputs[0])
    clones = [data.clone() for data in originals]
    device.synchronize()
    outputs = [kernel(data) for data in clones]
    device.synchronize()
    _check_ownership(originals, clones, outputs)
    return outputs[: len(inputs)]


def _check_ownership(
    originals: Sequence[Tensor], given: Sequence[Tensor], outputs: Sequence[Tensor]
) -> None:
    for original, output in zip(originals, outputs, strict=True):
        check_form(original, output)
    check_unchanged(originals, given)
    check_separate(outputs)
