"""The library as users get it: built into one file, and imported from there."""

import functools
import importlib.util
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
    "folded": {"fast": 1, "group": 2},
    "wide": {"fast": 1, "width": 128, "tail": 0, "band": 128, "group": 2},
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
    switches = library.DISPATCHER.policy.switches
    if device == "cuda":
        return library.build_kernels(library._card(0)[0], *switches)
    return build_emulated_kernels(tmp_path_factory.mktemp("emulator"), False, switches)


@pytest.fixture(params=ROUTES)
def routed(request, library, library_kernels, device, monkeypatch):
    """The library, on a card whose one route names each engine in turn."""
    choice = library.Choice(request.param, tuple(ROUTES[request.param].items()))
    table = library.RouteTable(0, 0, [library.Route({}, choice)])
    dispatcher = library.DISPATCHER
    uncached = dispatcher.engine_for.__wrapped__
    monkeypatch.setattr(library, "_card", lambda _: (90, table))
    monkeypatch.setattr(library, "load_kernels", lambda *_: library_kernels)
    monkeypatch.setattr(dispatcher, "engine_for", lambda _, batch, n: uncached(0, batch, n))
    if device == "cpu":
        monkeypatch.setattr(dispatcher.policy, "queue", library.default_queue)
    return library
