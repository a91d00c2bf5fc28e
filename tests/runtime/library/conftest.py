"""The library as users get it: built into one file, and imported from there."""

import functools
import importlib.util
import os
import sys
from pathlib import Path

import pytest
import torch

from tests.emulator.build import build_emulated_kernels

ROOT = Path(__file__).resolve().parents[3]
PREBUILT = ROOT / "build" / "library.py"

ROUTES = {
    "resident": {},
    "dataflow": {"group": 2},
    "wide": {"width": 128, "tail": 0, "band": 128, "group": 2},
    "triton": {},
    "torch": {},
}
FOLDERS = {"tiles": "tiles", "library": "library", "solves": "solves"}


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


@pytest.fixture
def card(library, device):
    """The emulator is an H100, unless CHOLKIT_CARD names another card."""
    if device == "cuda":
        return library.card_of(0)
    return library.card_of_capability(int(os.environ.get("CHOLKIT_CARD", "sm_90")[3:]))


@pytest.fixture(scope="session")
def build_for(library, device):
    """One of the library's CUDA modules: nvcc's on a GPU, and otherwise the emulator's."""

    @functools.cache
    def build(card, part, *switches):
        if device == "cuda":
            return library.build_part(part, card, *switches)
        switches = (*library.switches_for(card), *switches)
        return build_emulated_kernels(switches, FOLDERS[part])

    return build


@pytest.fixture
def build_part(build_for, card):
    return functools.partial(build_for, card)


@pytest.fixture
def on_card(library, card, build_part, device, monkeypatch):
    """The library on `card`, with no plans made and no card given up."""
    for name in ("_plan", "_solve_plan"):
        uncached = getattr(library, name).__wrapped__
        fresh = functools.cache(lambda _, *layout, uncached=uncached: uncached(0, *layout))
        monkeypatch.setattr(library, name, fresh)
    monkeypatch.setattr(library, "card_of", lambda _: card)
    monkeypatch.setattr(library, "_causes", {})
    monkeypatch.setattr(library, "load_part", lambda part, _: build_part(part))
    if device == "cpu":
        monkeypatch.setattr(library.POLICY, "queue", library.default_queue)
    return library


@pytest.fixture
def break_build(on_card, card, monkeypatch):
    """Makes one part's build fail. The result is a block that expects the warning."""
    load = on_card.load_part

    def break_build(broken):
        def load_part(part, device):
            if part == broken:
                return on_card.give_up(card, "the CUDA kernels could not be built")
            return load(part, device)

        monkeypatch.setattr(on_card, "load_part", load_part)
        return pytest.warns(RuntimeWarning, match="could not be built")

    return break_build


@pytest.fixture
def route_to(on_card, monkeypatch):
    """Gives the card one route, to this engine."""

    def route_to(engine):
        route = on_card.Route({}, on_card.Choice(engine, tuple(ROUTES[engine].items())))
        monkeypatch.setattr(on_card, "routes_of", lambda _: on_card.RouteTable(0, 0, [route]))
        return on_card

    return route_to


@pytest.fixture(params=ROUTES)
def routed(request, route_to):
    """The library, on a card whose one route names each engine in turn."""
    return route_to(request.param)


@pytest.fixture
def solving(library, route_to, monkeypatch):
    """The library with its CUDA kernels. Its `solved` names each routine that they have run."""
    solved, run_solve = [], library._run_solve

    def recording(launch, *arguments):
        solved.append(launch.__name__)
        return run_solve(launch, *arguments)

    monkeypatch.setattr(library, "_run_solve", recording)
    monkeypatch.setattr(library, "TRSV_BLOCKS_AT_ONCE", 2)  # So that small tests reach each engine.
    monkeypatch.setattr(library, "solved", solved, raising=False)
    return route_to("resident")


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
