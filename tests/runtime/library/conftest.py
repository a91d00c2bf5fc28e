"""The library as users get it: built into one file, and imported from there."""

import functools
import importlib.util
import math
import sys
from pathlib import Path

import pytest

from tests.emulator.build import build_emulated_kernels

ROOT = Path(__file__).resolve().parents[3]
PREBUILT = ROOT / "build" / "library.py"

# Routes as a table may give them: the library has to overrule `fast` and `replay`.
ROUTES = {
    "resident": {},
    "dataflow": {"fast": 1, "group": 2},
    "wide": {"fast": 1, "width": 64, "band": 128, "group": 2},
    "triton": {"replay": 1},
}


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Builds a profile of this project, once, and returns the file."""

    @functools.cache
    def build(profile, engine=None):
        from cholkit.bundle.build import bundle

        path = tmp_path_factory.mktemp("built") / f"{profile}_{engine}.py"
        path.write_bytes(bundle(ROOT, profile, engine))
        return path

    return build


@pytest.fixture(scope="session")
def library_file(build):
    """A fresh build. A GPU machine may lack the bundler's packages, and takes a prebuilt one."""
    if all(map(importlib.util.find_spec, ("black", "jinja2", "kernelguard"))):
        return build("library")
    if not PREBUILT.is_file():
        pytest.skip("this Python cannot bundle: run `make library` elsewhere, and copy build/ here")
    return PREBUILT


@pytest.fixture(scope="session")
def library(library_file):
    spec = importlib.util.spec_from_file_location("built_library", library_file)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="session")
def library_kernels(library, device, tmp_path_factory):
    """The library's CUDA module: nvcc's on a GPU, and otherwise its sources on the emulator."""
    if device == "cuda":
        return library.build_kernels(library._card(0)[0])
    return build_emulated_kernels(tmp_path_factory.mktemp("emulator"), False, library.SWITCHES)


@pytest.fixture(params=ROUTES)
def routed(request, library, library_kernels, monkeypatch):
    """The library, on a card whose one route names each engine in turn."""
    route = library.Route(request.param, ROUTES[request.param], (1, math.inf), (1, math.inf))
    dispatch = library.engine_for.__wrapped__
    monkeypatch.setattr(library, "_card", lambda _: (90, library.RouteTable(0, 0, (route,))))
    monkeypatch.setattr(library, "load_kernels", lambda *_: library_kernels)
    monkeypatch.setattr(library, "engine_for", lambda _, batch, n: dispatch(0, batch, n))
    return library
