"""The card that serves a device: the real one, or the one that CHOLKIT_CARD names."""

import functools
import os
from typing import Any, NamedTuple

import torch

KIB = 1024
# What a thread block may have, by compute capability.
SHARED_KIB = {80: 163, 86: 99, 87: 163, 89: 99, 120: 99, 121: 99}
SHARED_KIB |= dict.fromkeys((90, 100, 103, 110), 227)


class Card(NamedTuple):
    name: str
    capability: int
    shared_memory: int
    real_capability: int  # What its code is assembled for.

    @property
    def has_cuda_kernels(self) -> bool:
        return self.capability >= 80 and self.shared_memory >= 99 * KIB

    @property
    def runs_sm80_code(self) -> bool:
        """Hopper's code needs its shared memory too, which consumer Blackwell lacks."""
        return self.capability < 90 or self.shared_memory < 227 * KIB


def card_of_capability(capability: int) -> Card:
    return Card(f"sm_{capability}", capability, SHARED_KIB[capability] * KIB, capability)


@functools.cache
def card_of(device: int) -> Card:
    real: Any = torch.cuda.get_device_properties(device)
    if torch.version.hip:  # ROCm reports AMD's own numbers, which are no compute capability.
        return Card(real.name, 0, 0, 0)
    capability = 10 * real.major + real.minor
    card = Card(real.name, capability, real.shared_memory_per_block_optin, capability)
    name = os.environ.get("CHOLKIT_CARD")
    return _acting_as(name, card) if name else card


def _acting_as(name: str, real: Card) -> Card:
    if name == f"sm_{real.capability}":
        return real
    cards = map(card_of_capability, sorted(SHARED_KIB))
    known = {card.name: card for card in cards if card.runs_sm80_code}
    if name not in known:
        raise ValueError(f"CHOLKIT_CARD is {name!r}, but must be one of {', '.join(known)}")
    card = known[name]
    if not real.has_cuda_kernels or card.shared_memory > real.shared_memory:
        raise ValueError(f"CHOLKIT_CARD is {name}, whose kernels the {real.name} cannot run")
    return card._replace(name=f"{real.name} as {name}", real_capability=real.capability)
