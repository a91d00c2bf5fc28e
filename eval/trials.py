"""One case, tested or timed. A trial returns the protocol's keys for its row, or raises."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any

from checks import check_factors, check_form, check_separate, check_unchanged, frobenius_residual
from devices import Device
from inputs import generate_input
from reference import ref_kernel
from timing import BASELINE, REHEARSAL, Kernel, Plan, time_kernel
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from task import TestSpec

Fields = dict[str, object]

MAX_INPUTS = 50
INPUT_BYTES = 256 << 20
SEED_STEP = 42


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


def rehearse(kernel: Kernel, inputs: Sequence[Tensor], device: Device) -> None:
    """Run a case in advance, to raise the clocks and fill the allocator's pool."""
    originals = [data.clone() for data in inputs]
    time_kernel(kernel, inputs, _call_on_clones(kernel, inputs, device), device, REHEARSAL)
    check_unchanged(originals, inputs)


def run_benchmark(kernel: Kernel, inputs: Sequence[Tensor], device: Device, plan: Plan) -> Fields:
    originals = [data.clone() for data in inputs]
    residuals: list[float] = []

    def check(outputs: list[Tensor]) -> None:
        _check_ownership(originals, inputs, outputs)
        residuals.append(check_factors(originals, outputs))

    outputs = _call_on_clones(kernel, inputs, device)
    if plan.check_every_repeat:
        residuals.append(check_factors(originals, outputs))
    stats = time_kernel(kernel, inputs, outputs, device, plan, check)
    frobenius = frobenius_residual(originals, outputs)
    return {"units": max(residuals), "frobenius": frobenius, **asdict(stats)}


def time_torch(inputs: Sequence[Tensor], device: Device) -> Fields:
    """Torch's time on the same inputs. Its failure, for lack of memory say, fails no case."""
    try:
        return {"baseline": time_kernel(ref_kernel, inputs, [], device, BASELINE).mean}
    except RuntimeError as error:
        print(f"Warning: torch could not be timed: {error}", file=sys.stderr)
        return {}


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
