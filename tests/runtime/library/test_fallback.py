"""A card that our kernels cannot serve gets one warning, and torch's results."""

import contextlib
import sys
from types import SimpleNamespace

import pytest
import torch

from cholkit.card import card_of_capability
from cholkit.dispatch import Unserved
from cholkit.project.runtime.library import engines, fallback, loading
from tests.matrices import assert_is_factor, factor_of, normal, well_conditioned


def refuse(*_, **__):
    raise RuntimeError("no kernel image\nand a long log")


def program(module):
    """Each function, so that in turn each is the first to be called."""
    linalg = torch.linalg if module is torch else module
    matrices, lower, sides = well_conditioned(2, 5).requires_grad_(), factor_of(2, 5), normal(5, 3)
    tracked = lower.clone().requires_grad_()
    return [
        lambda: linalg.cholesky(matrices),
        lambda: linalg.cholesky(matrices.detach(), upper=True),
        lambda: torch.autograd.grad(linalg.cholesky(matrices), matrices, lower)[0],
        lambda: linalg.solve_triangular(tracked, sides, upper=False),
        lambda: module.cholesky_solve(sides, tracked),
        lambda: module.cholesky_inverse(tracked),
    ]


def assert_torch_serves(library, words, through_torch, first=0):
    expected = [call() for call in program(torch)]
    calls = program(torch if through_torch else library)
    with (
        library.installed() if through_torch else contextlib.nullcontext(),
        pytest.warns(RuntimeWarning, match=words) as caught,
    ):
        for i in [first, *range(len(calls))]:
            found = calls[i]()
            torch.testing.assert_close(found, expected[i], check_stride=through_torch)
            assert found.requires_grad == expected[i].requires_grad
    assert len(caught) == 1
    for sides in (None, normal(9, 1)):
        engine, reason = library.explain(well_conditioned(1, 9), sides=sides)
        assert engine == "torch" and words in reason and "\n" not in reason


both_ways = pytest.mark.parametrize("through_torch", [False, True])


@both_ways
def test_a_card_before_sm_80(on_card, put_card, monkeypatch, through_torch):
    monkeypatch.delenv("CHOLKIT_CARD", raising=False)
    put_card(card_of_capability(75))
    assert_torch_serves(on_card, "from sm_80 on", through_torch)


@both_ways
@pytest.mark.parametrize("system", ["win32", "darwin"])
def test_another_system(on_card, monkeypatch, through_torch, system):
    monkeypatch.setattr(fallback, "sys", SimpleNamespace(platform=system))
    assert_torch_serves(on_card, "need Linux", through_torch)


@both_ways
@pytest.mark.parametrize("first", [0, 4])
def test_a_machine_with_no_compiler(on_card, monkeypatch, through_torch, first):
    monkeypatch.setattr(loading, "load_module", refuse)
    monkeypatch.setattr("triton.runtime.jit.KernelInterface.__getitem__", refuse)  # It needs one.
    monkeypatch.setattr("triton.runtime.interpreter.GridExecutor.__call__", refuse)
    assert_torch_serves(on_card, "could not be built or run: no kernel", through_torch, first)


@both_ways
@pytest.mark.parametrize("first", range(6))
def test_a_failed_first_launch(on_card, monkeypatch, through_torch, first):
    launches = dict.fromkeys(["factor_small", "trsm", "potrs", "potri", "potrf_backward"], refuse)
    kernels = SimpleNamespace(LARGEST_SMALL=320, plan_system=lambda *_: (None, 0), **launches)
    monkeypatch.setattr(loading, "load_module", lambda *_, **__: kernels)
    assert_torch_serves(on_card, "a first launch failed: no kernel", through_torch, first)


@both_ways
def test_the_tile_kernel_serves_where_triton_cannot(route_to, monkeypatch, through_torch):
    library, matrices = route_to("wide"), well_conditioned(1, 140)
    for name in ("update_panel", "update_panel_sm80"):
        monkeypatch.setattr(engines, name, refuse)
    with library.installed():
        assert_is_factor(matrices, (torch.linalg if through_torch else library).cholesky(matrices))
    engine, reason = library.explain(well_conditioned(1, 300))
    assert engine == "dataflow" and reason.startswith("Triton cannot run here")


def test_a_missing_triton_is_known_before_a_launch(card, forget, monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    with pytest.raises(Unserved, match=r"Triton cannot run here: .*triton"):
        fallback.check_triton_runs(card, 0)


def test_a_later_failure_is_raised(on_card, monkeypatch):
    outcomes = [None, RuntimeError("later")]

    def launch(*_):
        if error := outcomes.pop(0):
            raise error

    kernels = SimpleNamespace(LARGEST_SMALL=320, factor_small=launch)
    monkeypatch.setattr(loading, "load_module", lambda *_, **__: kernels)
    matrices = well_conditioned(1, 5)
    on_card.cholesky_ex(matrices)
    with pytest.raises(RuntimeError, match="later"):
        on_card.cholesky_ex(matrices)
