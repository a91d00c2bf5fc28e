"""Hands a card over to torch's kernels, with one warning, if ours cannot serve it."""

import warnings
from collections.abc import Callable
from typing import TypeVar

import torch

from runtime.library.cards import Card

Result = TypeVar("Result")

_causes: dict[Card, str] = {}


def give_up(card: Card, cause: str) -> None:
    if card not in _causes:
        _causes[card] = cause
        warnings.warn(f"Torch's Cholesky serves the {card.name}: {cause}", RuntimeWarning, 1)


def why_given_up(card: Card) -> str:
    """Empty while our kernels serve the card."""
    if not card.has_cuda_kernels:
        give_up(card, "the CUDA kernels need an NVIDIA card from sm_80 on")
    return _causes.get(card, "").partition("\n")[0]


def with_fallback(
    card: Card, run: Callable[..., Result], instead: Callable[..., Result]
) -> Callable[..., Result]:
    """`run`, or `instead` if it fails before it has ever worked."""
    has_worked = False

    def guarded(*tensors: torch.Tensor) -> Result:
        nonlocal has_worked
        try:
            result = run(*tensors)
        except Exception as error:  # Triton's errors have no base in common with CUDA's.
            if has_worked or isinstance(error, torch.OutOfMemoryError):
                raise
            give_up(card, f"a first launch failed: {error}")
            return instead(*(tensor.detach() for tensor in tensors))
        has_worked = True
        return result

    return guarded
