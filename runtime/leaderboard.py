"""What the leaderboard sees: `custom_kernel`, and a build at import."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._C._dynamo.guards import TensorGuards
from torch.autograd import forward_ad

from cholkit.card import capability_of, card_of, card_of_capability, current_device
from cholkit.dispatch import Dispatcher, Key
from cholkit.routing import Choice
from task import input_t, output_t

from .embedded import ROUTE_TABLES, TARGET_GPU, WITH_CUDA, WITH_FAST_RUNG
from .engines import ENGINES, Factorizer
from .gradient import DifferentiableCholesky, needs_autograd
from .tensors import KERNEL_DTYPES, batch_and_order, check_input, suits_engines

if WITH_CUDA:
    from .engines import load_kernels


def _dispatcher(may_round: bool) -> Dispatcher:
    fixed = {} if may_round else {"fast": 0}
    return Dispatcher(ROUTE_TABLES, ENGINES, batch_and_order, Choice("triton"), fixed)


DISPATCHER = _dispatcher(may_round=WITH_FAST_RUNG)
# Derivatives come from the factor, so a rounded one would be as far off in them.
_FOR_DERIVATIVES = _dispatcher(may_round=False)


@functools.lru_cache(maxsize=1024)
def _planned_call(
    device: int, dtype: torch.dtype, shape: torch.Size, dispatcher: Dispatcher = DISPATCHER
) -> Factorizer | None:
    """None unless it is a batch of matrices that the engines take as it is."""
    if dtype not in KERNEL_DTYPES or len(shape) != 3 or shape[1] != shape[2] or 0 in shape:
        return None
    run: Factorizer = dispatcher.plan(Key(device, dtype, (shape[0], shape[1]))).run
    return run


def _factor_plain(data: torch.Tensor, dispatcher: Dispatcher) -> torch.Tensor:
    batch = data.detach().resolve_neg().contiguous().view(*batch_and_order(data), data.shape[-1])
    run = _planned_call(data.get_device(), data.dtype, batch.shape, dispatcher)
    return run(batch).view(data.shape) if run else data.new_empty(data.shape)


def _factor_any(data: torch.Tensor) -> torch.Tensor:
    check_input(data)
    if suits_engines(data):
        if needs_autograd(data):
            accurately = functools.partial(_factor_plain, dispatcher=_FOR_DERIVATIVES)
            return DifferentiableCholesky.call(data, accurately)
        return _factor_plain(data, DISPATCHER)
    # As with our kernels, a failed matrix gets NaN and no exception.
    factor, failed = torch.linalg.cholesky_ex(data)
    return torch.where(failed[..., None, None] > 0, factor.new_full((), torch.nan), factor).tril()


class _Shortcut:
    """The plan that ran last, and a test of whether a tensor is described as its input was.

    The GPU waits while a cold CPU fetches each of torch's accessors. Dynamo's guard compares the
    type, device, dtype, shape, strides, dispatch keys and `requires_grad` in one call.
    """

    guard_and_plan: tuple[Callable[[torch.Tensor], bool], Factorizer] = lambda _: False, torch.clone


def custom_kernel(data: input_t) -> output_t:
    """The lower Cholesky factor of each matrix in `data`. Only its lower triangle is read."""
    is_alike, run = _Shortcut.guard_and_plan
    if is_alike(data) and forward_ad._current_level < 0:
        return run(data)
    is_dense = data.is_cuda and data.is_contiguous() and not data.is_neg()
    is_plain = is_dense and not (data.requires_grad or needs_autograd(data))
    if is_plain and (plan := _planned_call(data.get_device(), data.dtype, data.shape)):
        guards: Any = TensorGuards  # Its stub has the wrong signature.
        guard = guards(data, dynamic_dims_sizes=None, dynamic_dims_strides=None)
        _Shortcut.guard_and_plan = guard.check, plan
        return plan(data)
    return _factor_any(data)


def compile_ahead() -> None:
    """Build the CUDA engines now. The server imports the file first, perhaps without a GPU."""
    if (device := current_device()) >= 0:
        for route in DISPATCHER.routes(card_of(device)).routes:
            DISPATCHER.engine(device, route.choice.engine, {})
        return
    if WITH_CUDA:
        capability = capability_of(TARGET_GPU)
        if capability and torch.version.cuda:
            load_kernels(card_of_capability(capability))


compile_ahead()
