"""Fills the cache of CUDA builds ahead of the first call."""

import torch

from runtime.embedded import WITH_CUDA
from runtime.library.cards import SHARED_KIB, Card, card_of, card_of_capability

if WITH_CUDA:
    from runtime.library.kernels import PARTS, build_part

DEFAULT_CAPABILITIES = (90, 100)


def precompile(*capabilities: int) -> list[int]:
    """Builds the CUDA kernels for these compute capabilities, such as 90, and returns them.

    It needs no GPU. The default is each card present that the kernels run on, or with no card 90
    and 100. Triton's kernels are left to their first use.
    """
    for capability in capabilities:
        if capability not in SHARED_KIB:
            known = ", ".join(map(str, sorted(SHARED_KIB)))
            raise ValueError(f"the CUDA kernels are for capabilities {known}, not {capability!r}")
    if WITH_CUDA:
        cards = list(map(card_of_capability, sorted(capabilities))) or _default_cards()
        if cards and torch.version.cuda is None:
            raise RuntimeError(f"compiling needs a CUDA build of torch, not {torch.__version__}")
        for card in dict.fromkeys(cards):
            for part in PARTS:
                build_part(part, card)
        return sorted({card.capability for card in cards})
    return []


def _default_cards() -> list[Card]:
    if torch.version.hip:
        return []
    present = list(map(card_of, range(torch.cuda.device_count())))
    cards = present or map(card_of_capability, DEFAULT_CAPABILITIES)
    return [card for card in cards if card.has_cuda_kernels]
