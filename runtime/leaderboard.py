"""What the leaderboard sees: `custom_kernel`, and a build at import."""

import torch
from torch._C import _are_functorch_transforms_active
from torch.autograd import forward_ad

from runtime.dispatch import Dispatcher
from runtime.embedded import TARGET_GPU, WITH_CUDA, WITH_FAST_RUNG, WITH_REPLAY
from runtime.gradient import DifferentiableCholesky, needs_autograd
from runtime.policy import Policy, default_queue
from runtime.tensors import check_input, suits_engines
from task import input_t, output_t

if WITH_CUDA:
    from runtime.extension import load_kernels

if WITH_REPLAY:
    from runtime.replay import replayed_engine

CAPABILITY_OF_GPU = {"H100": 90, "H200": 90, "B200": 100}


def _policy() -> Policy:
    """All work goes to the default queue, as the board requires. So state may outlive a call."""
    policy = Policy(WITH_FAST_RUNG, queue=default_queue)
    if WITH_REPLAY:
        policy.replayed = replayed_engine
    return policy


DISPATCHER = Dispatcher(_policy())


def _factor_plain(data: torch.Tensor) -> torch.Tensor:
    if data.numel() == 0:
        return data.new_empty(data.shape)
    n = data.shape[-1]
    matrices = data.detach().resolve_neg().contiguous().view(-1, n, n)
    engine = DISPATCHER.engine_for(data.get_device(), len(matrices), n)
    return engine(matrices).view(data.shape)


def _factor_any(data: torch.Tensor) -> torch.Tensor:
    check_input(data)
    if suits_engines(data):
        if needs_autograd(data):
            return DifferentiableCholesky.call(data, _factor_plain)
        return _factor_plain(data)
    # As with our kernels, a failed matrix gets NaN and no exception.
    factor, failed = torch.linalg.cholesky_ex(data)
    return torch.where(failed[..., None, None] > 0, factor.new_full((), torch.nan), factor).tril()


def custom_kernel(data: input_t) -> output_t:
    """The lower Cholesky factor of each matrix in `data`. Only its lower triangle is read."""
    # Small batches take the GPU as long as this call takes the host, so the usual case goes first.
    if data.is_cuda and data.dtype is torch.float32 and data.dim() == 3 and data.is_contiguous():
        batch, n, columns = data.shape
        # In place of `needs_autograd`, whose call would cost as much again.
        plain = forward_ad._current_level < 0 and not _are_functorch_transforms_active()
        if plain and n == columns and batch * n > 0 and not (data.requires_grad or data.is_neg()):
            return DISPATCHER.engine_for(data.get_device(), batch, n)(data)
    return _factor_any(data)


def compile_ahead() -> None:
    """Build the CUDA engines now. The server imports the file first, perhaps without a GPU."""
    if torch.cuda.is_available():
        DISPATCHER.compile_for_card(torch.cuda.current_device())
        return
    if WITH_CUDA:
        capability = CAPABILITY_OF_GPU.get(TARGET_GPU)
        if capability and torch.version.cuda:
            load_kernels(capability)


compile_ahead()
