"""The engines as the library runs them: from any strided tensor to a new factor and `info`.

No result is a view, because torch's dispatcher and autograd take an operator's results as fresh.
"""

from collections.abc import Callable
from types import ModuleType

import torch

from kernels_triton.blocked import factor_blocked
from kernels_triton.failed_minor import record_failed_minors
from runtime.library.layout import Layout, transposed_if
from runtime.policy import Policy

FactorAndInfo = tuple[torch.Tensor, torch.Tensor]


def _current_stream(device: int) -> int:
    """As Triton's launches find it. `torch.cuda.current_stream` takes several microseconds."""
    return torch._C._cuda_getCurrentRawStream(device)


# Calls may overlap on two streams or be captured in a graph, so they share nothing.
POLICY = Policy(may_round=False, queue=_current_stream)


def run_small(kernels: ModuleType, layout: Layout, data: torch.Tensor) -> FactorAndInfo:
    """One launch, which reads and writes either order."""
    shape, strides, batch, n, _, is_dense, input_by_columns, output_by_columns = layout
    if not is_dense:
        data = data.contiguous()
    factor = data.new_empty_strided(shape, strides)
    info = data.new_empty(shape[:-2], dtype=torch.int32)
    device = data.get_device()
    kernels.factor_small(
        device, POLICY.queue(device), data.data_ptr(), factor.data_ptr(), info.data_ptr(),
        batch, n, input_by_columns, output_by_columns,
    )  # fmt: skip
    return factor, info


def run_dataflow(
    engine: Callable[..., torch.Tensor], layout: Layout, data: torch.Tensor
) -> FactorAndInfo:
    info = data.new_empty(layout.shape[:-2], dtype=torch.int32)
    factor = engine(_row_major_batch(layout, data), info=info)
    return factor.as_strided_(layout.shape, layout.strides), info


def run_wide(
    engine: Callable[..., torch.Tensor], kernels: ModuleType, layout: Layout, data: torch.Tensor
) -> FactorAndInfo:
    """Its panels are updated in the factor's memory, by rows, so it transposes at the end."""
    info = data.new_empty(layout.shape[:-2], dtype=torch.int32)
    factor = engine(_row_major_batch(layout, data), info=info)
    if layout.output_by_columns:
        device = data.get_device()
        address = factor.data_ptr()
        kernels.transpose_factors(device, POLICY.queue(device), address, layout.batch, layout.n)
    return factor.as_strided_(layout.shape, layout.strides), info


def run_triton(layout: Layout, data: torch.Tensor) -> FactorAndInfo:
    factor = factor_blocked(_row_major_batch(layout, data), may_lift=False)
    info = data.new_zeros(layout.shape[:-2], dtype=torch.int32)
    record_failed_minors(factor, info)
    if layout.output_by_columns:
        factor = factor.mT.clone(memory_format=torch.contiguous_format)
    return factor.as_strided_(layout.shape, layout.strides), info


def run_torch(layout: Layout, data: torch.Tensor) -> FactorAndInfo:
    """Torch's kernel, with a direct call's layout and its rule for NaN and Inf."""
    factor = data.new_empty_strided(layout.shape, layout.strides)
    info = data.new_empty(layout.shape[:-2], dtype=torch.int32)
    torch.linalg.cholesky_ex(data, upper=layout.upper, out=(factor, info))
    record_failed_minors(factor, info)
    return factor, info


def _row_major_batch(layout: Layout, data: torch.Tensor) -> torch.Tensor:
    return transposed_if(layout.upper, data).contiguous().view(layout.batch, layout.n, layout.n)
