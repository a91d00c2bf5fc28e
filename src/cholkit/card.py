"""The facts about a GPU, and the compiler's target for it. A bundle may import this module."""

import functools
import re
from typing import Any, NamedTuple

KIB = 1024


class Architecture(NamedTuple):
    shared_kib: int  # What a thread block may have.
    least_nvcc: str = "12.8"
    names: tuple[str, ...] = ()  # Its cards, as the leaderboard calls them.


# By compute capability. A new card is added here.
ARCHITECTURES = {
    75: Architecture(64, names=("T4",)),
    80: Architecture(163, names=("A100",)),
    86: Architecture(99),
    87: Architecture(163),
    89: Architecture(99, names=("L4",)),
    90: Architecture(227, names=("H100", "H200")),
    100: Architecture(227, names=("B200", "NVIDIA")),  # The second is the NVFP4 boards' name.
    103: Architecture(227, "12.9"),
    110: Architecture(227, "13.0"),
    120: Architecture(99),
    121: Architecture(99, "12.9"),
}


class Card(NamedTuple):
    """A CPU or an AMD card counts as having neither a capability nor shared memory."""

    name: str
    capability: int
    shared_memory: int  # The bytes that a thread block may have.


NO_CARD = Card("CPU", 0, 0)


@functools.cache
def card_of(device: int) -> Card:
    """The GPU with that index. Device -1 is the CPU."""
    import torch  # Here, because building needs no torch.

    if device < 0:
        return NO_CARD
    card: Any = torch.cuda.get_device_properties(device)
    if torch.version.hip:  # ROCm reports AMD's own numbers, which are no compute capability.
        return Card(card.name, 0, 0)
    return Card(card.name, 10 * card.major + card.minor, card.shared_memory_per_block_optin)


def current_device() -> int:
    """The current GPU's index, or -1 if there is none."""
    import torch

    return torch.cuda.current_device() if torch.cuda.is_available() else -1


def card_of_capability(capability: int) -> Card:
    return Card(f"sm_{capability}", capability, ARCHITECTURES[capability].shared_kib * KIB)


def capability_of(gpu: str) -> int | None:
    """A board's name for a card may end in a count or a provider, as in L4x4 or B200_Nebius."""
    name = re.split(r"[X_-]", gpu.upper())[0]
    return next((key for key, each in ARCHITECTURES.items() if name in each.names), None)


def gencode_flag(capability: int, ptx: int | None = None) -> str:
    """For a card's own instructions, or for those of the older capability `ptx` alone."""
    if ptx is not None:
        return f"-gencode=arch=compute_{ptx},code=sm_{capability}"
    # From Hopper on, the suffix unlocks the instructions that only this card has.
    target = f"{capability}{'a' * (capability >= 90)}"
    return f"-gencode=arch=compute_{target},code=sm_{target}"
