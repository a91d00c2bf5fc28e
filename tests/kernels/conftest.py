import functools

import pytest
import torch

from kernels_triton.blocked import factor_blocked
from runtime import cuda_engines
from runtime.allocation import allocator_of
from tests import matrices
from tests.emulator.build import build_emulated_kernels
from tests.kernels.engines import run


@pytest.fixture(scope="session")
def build_kernels(device, request):
    """Builds the CUDA module: with nvcc on a GPU, and otherwise for the emulator."""
    if device == "cuda":
        built = request.getfixturevalue("submission")
        return lambda *macros: built.load_module(
            built.build_spec("main", built.card_of(0), *macros)
        )
    return lambda *switches: build_emulated_kernels(switches)


@pytest.fixture(scope="session")
def kernels(build_kernels):
    return build_kernels()


@pytest.fixture(scope="session")
def engines(kernels):
    tiled = {
        "dataflow": functools.partial(run, "dataflow", kernels, group=2),
        "wide": functools.partial(run, "wide", kernels, width=128, tail=0, band=128, group=2),
    }

    def fast(engine):
        return lambda a: engine(a, fast=1, tolerance=matrices.room_for_rounding(a.shape[-1]))

    return {
        "resident": functools.partial(run, "resident", kernels),
        **{name: functools.partial(engine, fast=0) for name, engine in tiled.items()},
        **{f"fast {name}": fast(engine) for name, engine in tiled.items()},
        "triton": factor_blocked,
    }


INTERPRETED = pytest.param("triton", marks=pytest.mark.slow)


@pytest.fixture(params=["resident", "dataflow", "wide", "fast dataflow", "fast wide", INTERPRETED])
def engine_name(request):
    return request.param


@pytest.fixture
def engine(engine_name, engines):
    return engines[engine_name]


@pytest.fixture
def assert_is_factor(engine_name):
    """The check for the rung that `engine` starts on."""
    return functools.partial(matrices.assert_is_factor, fast=engine_name.startswith("fast"))


@pytest.fixture(autouse=True)
def poisoned_outputs(monkeypatch):
    """An entry that a kernel never writes must not pass for a zero, or for an earlier call's."""
    monkeypatch.setattr(cuda_engines, "KEPT_TILE_BYTES", 0)

    def poisoned(device):
        return lambda *layout: allocator_of(device)(*layout).fill_(torch.nan)

    monkeypatch.setattr(cuda_engines, "allocator_of", poisoned)
