"""The engines of the leaderboard's file. Each takes a contiguous float32 batch."""

import functools
import warnings
from collections.abc import Callable
from types import ModuleType

import torch

from cholkit.card import Card, card_of
from cholkit.dispatch import Engine, Key, Unserved
from kernels_triton.blocked import factor_blocked

from .embedded import WITH_CUDA, WITH_REPLAY
from .tensors import KERNEL_DTYPES

if WITH_REPLAY:
    from .replay import replayed_engine

if WITH_CUDA:
    from cholkit.loader import EXTENSION_ERRORS
    from kernels_triton.panel_update import update_panel

    from .cards import runs_sm80_code
    from .cuda_engines import Launcher, dataflow, folded, lookahead, resident, wide
    from .modules import build_spec, load_module

Factorizer = Callable[[torch.Tensor], torch.Tensor]


def _plan_triton(key: Key, replay: int = 0) -> Factorizer:
    if not replay or key.device < 0:
        return factor_blocked
    if WITH_REPLAY:
        return replayed_engine()
    raise Unserved("this file was built without graph replay")


ENGINES = {"triton": Engine(_plan_triton, dtypes=KERNEL_DTYPES)}

if WITH_CUDA:
    _failed_cards: set[Card] = set()  # So that a second card neither builds nor warns again.

    def load_kernels(card: Card, device: int | None = None) -> ModuleType | None:
        """None, after one warning, if they cannot be built, or cannot run on `device`."""
        if runs_sm80_code(card) or card in _failed_cards:
            return None
        try:
            return load_module(build_spec("main", card), device)
        except EXTENSION_ERRORS as error:
            _failed_cards.add(card)
            cause = (
                f"The CUDA kernels could not be built or run, so a slower engine serves: {error}"
            )
            warnings.warn(cause, RuntimeWarning, stacklevel=1)
            return None

    @functools.cache
    def launcher_for(device: int) -> Launcher:
        """All work goes to the default queue, as the board requires."""
        if (kernels := load_kernels(card_of(device), device)) is None:
            raise Unserved("the CUDA kernels do not run on this card")
        return Launcher(kernels, device, None, update_panel)

    def _cuda_engine(planner: Callable[..., Factorizer]) -> Engine:
        def plan(key: Key, **settings: int) -> Factorizer:
            return planner(launcher_for(key.device), *key.sizes, **settings)

        return Engine(plan, launcher_for, KERNEL_DTYPES)

    ENGINES |= {
        "resident": _cuda_engine(resident),
        "lookahead": _cuda_engine(lookahead),
        "dataflow": _cuda_engine(dataflow),
        "folded": _cuda_engine(folded),
        "wide": _cuda_engine(wide),
    }
