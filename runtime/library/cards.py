"""The card that serves a device: the real one, or the one that CHOLKIT_CARD names."""

import functools
import os

from cholkit.card import ARCHITECTURES, Card, card_of, card_of_capability

from ..cards import has_cuda_kernels, runs_sm80_code

SERVED_CARDS = [card for card in map(card_of_capability, ARCHITECTURES) if has_cuda_kernels(card)]


@functools.cache
def library_card(device: int) -> Card:
    real, name = card_of(device), os.environ.get("CHOLKIT_CARD")
    if not name or not real.capability or name == f"sm_{real.capability}":
        return real
    known = {card.name: card for card in SERVED_CARDS if runs_sm80_code(card)}
    if name not in known:
        raise ValueError(f"CHOLKIT_CARD is {name!r}, but must be one of {', '.join(known)}")
    if not has_cuda_kernels(real) or known[name].shared_memory > real.shared_memory:
        raise ValueError(f"CHOLKIT_CARD is {name}, whose kernels the {real.name} cannot run")
    return known[name]._replace(name=f"{real.name} as {name}")
