"""The library as users get it: built into one file, and imported from there."""

import functools
import importlib.util
import sys
from pathlib import Path

import pytest
import torch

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
    "torch": {},  # Where a Triton route would lose to it.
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
def build_part(library, device, tmp_path_factory):
    """One of the library's CUDA modules: nvcc's on a GPU, and otherwise the emulator's."""
    switches = library.DISPATCHER.policy.switches

    @functools.cache
    def build(part):
        if device == "cpu":
            return build_emulated_kernels(tmp_path_factory.getbasetemp(), switches, part)
        capability = library.DISPATCHER.capability(0)
        if part == ".":
            return library.build_kernels(capability, *switches)
        return library.build_part(part, capability)

    return build


def route_to(name, library, build_part, device, monkeypatch):
    engine = "triton" if name == "torch" else name
    choice = library.Choice(engine, tuple(ROUTES[name].items()))
    table = library.RouteTable(0, 0, [library.Route({}, choice)])
    uncached, uncached_solve = library._plan.__wrapped__, library._solve_plan.__wrapped__
    monkeypatch.setattr(library, "_card", lambda _: (90, table))
    monkeypatch.setattr(library, "load_kernels", lambda *_: build_part("."))
    monkeypatch.setattr(library, "load_part", lambda part, *_: build_part(part))
    monkeypatch.setattr(library, "_triton_beats_torch", lambda *_: name == "triton")
    monkeypatch.setattr(library, "_plan", lambda _, *layout: uncached(0, *layout))
    monkeypatch.setattr(library, "_solve_plan", lambda _, *layout: uncached_solve(0, *layout))
    if engine != "resident":
        monkeypatch.setattr(library, "LARGEST_TINY", 0)
        monkeypatch.setattr(library, "LARGEST_RESIDENT", 0)
    if device == "cpu":
        monkeypatch.setattr(library.DISPATCHER.policy, "queue", library.default_queue)
    return library


@pytest.fixture(params=ROUTES)
def routed(request, library, build_part, device, monkeypatch):
    """The library, on a card whose one route names each engine in turn."""
    return route_to(request.param, library, build_part, device, monkeypatch)


@pytest.fixture
def solving(library, build_part, device, monkeypatch):
    """The library with its CUDA kernels. Its `solved` names each routine that they have run."""
    solved, run_solve = [], library._run_solve

    def recording(launch, *arguments):
        solved.append(launch.__name__)
        return run_solve(launch, *arguments)

    monkeypatch.setattr(library, "_run_solve", recording)
    monkeypatch.setattr(library, "TRSV_BLOCKS_AT_ONCE", 2)  # So that small tests reach each engine.
    monkeypatch.setattr(library, "solved", solved, raising=False)
    return route_to("resident", library, build_part, device, monkeypatch)


@pytest.fixture
def served(library, monkeypatch):
    """The shape of each tensor that one of our engines factored."""
    shapes, plan_for = [], library.plan_for

    def recording(data, *options):
        plan = plan_for(data, *options)
        if plan.engine == "torch":
            return plan
        return plan._replace(run=lambda data: shapes.append(tuple(data.shape)) or plan.run(data))

    monkeypatch.setattr(library, "plan_for", recording)
    return shapes


@pytest.fixture(params=["direct", "through torch"])
def linalg(request, library, served):
    """Both ways to our kernels. A test that does not reach them fails."""
    if request.param == "direct":
        yield library
    else:
        with library.installed():
            yield torch.linalg
    assert served
