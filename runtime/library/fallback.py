"""What has failed on each card, so that something else serves there from then on."""

import sys
import warnings
from collections.abc import Callable
from typing import Any

import torch

from cholkit.card import Card
from cholkit.dispatch import Unserved

from ..cards import has_cuda_kernels

GIVEN_UP: dict[Card, str] = {}  # With the cause.
# The wide engine needs Triton, which needs a C compiler and a cache that it can write.
TRITON_FAILURES: dict[Card, str] = {}


def give_up(card: Card, cause: str) -> None:
    """Hands the card over to torch's kernels, with one warning."""
    if card not in GIVEN_UP:
        GIVEN_UP[card] = cause
        warnings.warn(f"Torch's Cholesky serves the {card.name}: {cause}", RuntimeWarning, 1)


def check_not_given_up(card: Card) -> None:
    if card in GIVEN_UP:
        raise Unserved(GIVEN_UP[card].partition("\n")[0])


def check_runs_cuda_kernels(card: Card) -> None:
    if sys.platform != "linux":
        give_up(card, "the CUDA kernels need Linux")
    if not has_cuda_kernels(card):
        give_up(card, "the CUDA kernels need an NVIDIA card from sm_80 on")
    check_not_given_up(card)


def check_triton_runs(card: Card, device: int) -> None:
    if device >= 0 and card not in TRITON_FAILURES:
        try:
            import triton

            triton.runtime.driver.active.get_current_device()  # Its first use compiles C.
        except Exception as error:
            TRITON_FAILURES[card] = str(error)
    if card in TRITON_FAILURES:
        raise Unserved(f"Triton cannot run here: {TRITON_FAILURES[card]}".partition("\n")[0])


def with_fallback(
    run: Callable[..., Any],
    instead: Callable[..., Any],
    without_memory: Callable[..., Any] = lambda *tensors: None,
) -> Callable[..., Any]:
    """If `run` fails before it has ever worked, `instead` gets the cause and the tensors.

    `without_memory` takes a call whose workspace does not fit. Its None asks for torch's kernel.
    """
    has_worked = False

    def guarded(*tensors: torch.Tensor) -> Any:
        nonlocal has_worked
        try:
            result = run(*tensors)
        except torch.OutOfMemoryError:
            cause = None
        except Exception as error:  # Triton's errors have no base in common with CUDA's.
            if has_worked:
                raise
            cause = f"a first launch failed: {error}"
        else:
            has_worked = True
            return result
        # Only past the handlers is the memory of the failed attempt free.
        if cause is None:
            return without_memory(*tensors)
        return instead(cause, *(tensor.detach() for tensor in tensors))

    return guarded
