"""Which of the CUDA kernels' code a card gets."""

from cholkit.card import KIB, Card


def has_cuda_kernels(card: Card) -> bool:
    return card.capability >= 80 and card.shared_memory >= 99 * KIB


def runs_sm80_code(card: Card) -> bool:
    """Hopper's code needs its shared memory too, which consumer Blackwell lacks."""
    return card.capability < 90 or card.shared_memory < 227 * KIB


def macros_of(card: Card) -> list[str]:
    kib = 163 if card.shared_memory >= 163 * KIB else 99
    return ["CHOLKIT_SM80", f"CHOLKIT_SHARED_KIB={kib}"] if runs_sm80_code(card) else []
