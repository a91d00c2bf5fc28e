"""The library's CUDA kernels as Python modules. Each part is compiled at its first use."""

import functools
from collections.abc import Callable
from types import ModuleType

from cholkit.loader import EXTENSION_ERRORS, load_extension
from runtime.embedded import EXTENSIONS
from runtime.extension import NVCC_OPTIONS, check_driver, nvcc_flags
from runtime.library.cards import KIB, Card, card_of
from runtime.library.fallback import give_up

# The C++ text and the CUDA text of each.
PARTS = {
    name: (EXTENSIONS[name]["cpp_source"], EXTENSIONS[name]["cuda_source"])
    for name in ("library", "solves", "tiles")
}


def switches_for(card: Card) -> list[str]:
    """The macros of its builds."""
    switches = []
    if card.runs_sm80_code:
        kib = 163 if card.shared_memory >= 163 * KIB else 99
        switches += ["CHOLKIT_SM80", f"CHOLKIT_SHARED_KIB={kib}"]
    return switches


def flags_for(card: Card, *switches: str) -> list[str]:
    """All cards that run sm_80's code get the same PTX, so that any one of them can test it."""
    portable = [*NVCC_OPTIONS, f"-gencode=arch=compute_80,code=sm_{card.real_capability}"]
    flags = portable if card.runs_sm80_code else nvcc_flags(card.real_capability)
    return [*flags, *(f"-D{switch}" for switch in (*switches_for(card), *switches))]


def build_part(
    part: str, card: Card, *switches: str, check: Callable[[ModuleType], None] = lambda _: None
) -> ModuleType:
    """Compile, or reuse a finished build."""
    return load_extension(f"cholkit_{part}", *PARTS[part], flags_for(card, *switches), check)


@functools.cache
def load_part(part: str, device: int) -> ModuleType | None:
    """None if it cannot be built or run. The card is then given up."""
    try:
        return build_part(part, card_of(device), check=functools.partial(check_driver, device))
    except EXTENSION_ERRORS as error:
        give_up(card_of(device), f"the CUDA kernels could not be built or run: {error}")
        return None
