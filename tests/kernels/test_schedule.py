"""The tile kernel gives the same bits however its work is cut up and whoever runs first."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime.cuda_engines import Panel
from tests.kernels.engines import run
from tests.matrices import (
    KINDS,
    assert_is_factor,
    board_input,
    matrix_of_kind,
    room_for_rounding,
    rung_of,
)


@pytest.mark.slow
@settings(max_examples=16, derandomize=True, deadline=None, database=None)
@given(
    batch=st.integers(1, 3),
    n=st.integers(129, 650),
    fast=st.integers(0, 1),
    group=st.integers(1, 4),
    resident_blocks=st.integers(1, 4),
    seed=st.integers(0, 1000),
)
def test_any_schedule(kernels, batch, n, fast, group, resident_blocks, seed):
    matrices = board_input(batch, n, seed=seed)
    settings = {"fast": fast, "tolerance": room_for_rounding(n)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EMULATOR_SEED", str(seed))
        patch.setenv("EMULATOR_RESIDENT_BLOCKS", str(resident_blocks))
        factors = run("dataflow", kernels, matrices, group=group, **settings)
    assert_is_factor(matrices, factors, fast)
    assert torch.equal(factors, run("dataflow", kernels, matrices, group=1, **settings))


@pytest.mark.parametrize(
    ("n", "width", "tail", "band"),
    [
        (256, 128, 0, 256),
        (513, 128, 0, 128),
        (700, 256, 0, 384),
        (100, 128, 0, 128),
        (400, 64, 280, 64),  # A table may give any width that was once a tile's multiple.
    ],
)
@pytest.mark.parametrize("fast", [0, 1])
def test_wide_panels(kernels, n, width, tail, band, fast):
    matrices = board_input(2, n)
    matrices.diagonal(0, 1, 2).add_(0.2)  # No pivot is then small.
    tolerance = room_for_rounding(n)
    settings = {"width": width, "tail": tail, "band": band, "fast": fast, "group": 2}
    factors = run("wide", kernels, matrices, tolerance, **settings)
    assert rung_of(matrices, factors) == ("fast" if fast else "accurate")
    assert_is_factor(matrices, factors, fast)


def test_the_band_changes_no_bit(kernels):
    """The panel has three tile columns, so two of these bands are lower than its triangle."""
    matrices = board_input(1, 1000)
    settings = {"width": 384, "tail": 0, "fast": 0, "group": 1}
    first, *others = (run("wide", kernels, matrices, band=b, **settings) for b in (128, 256, 1024))
    assert_is_factor(matrices, first, 0)
    assert all(torch.equal(first, other) for other in others)


@pytest.mark.parametrize("n", [200, 383, 384])
def test_a_twin_changes_no_bit(kernels, device, n):
    """One matrix leaves thread blocks to spare for a twin, and the batch does not."""
    matrix = board_input(1, n) + 0.2 * torch.eye(n, device=device)
    batch = matrix.repeat(128 if device == "cuda" else 2, 1, 1)
    settings = {"fast": 1, "group": 2, "tolerance": room_for_rounding(n)}
    alone = run("dataflow", kernels, matrix, **settings)
    assert rung_of(matrix, alone) == "fast"
    assert torch.equal(alone[0], run("dataflow", kernels, batch, **settings)[-1])


@pytest.mark.parametrize("setting", ["group", "band"])
def test_a_bad_setting_is_named(kernels, setting):
    settings = {"width": 128, "tail": 0, "band": 128, "fast": 1, "group": 1}
    with pytest.raises(ValueError, match=setting):
        run("wide", kernels, board_input(1, 200), **settings | {setting: 0})


@pytest.mark.parametrize("n", [257, 385, 513, 641])
def test_the_tiles_fit_the_documented_workspace(kernels, n):
    """These sizes waste the most of their last tiles."""
    _, tile_bytes, stamp_bytes = kernels.plan_panel(0, *Panel(1000, n, 0, n, group=1))
    assert tile_bytes + stamp_bytes < 1.25 * 1000 * n * n * 4


def test_a_poll_ends_when_a_posted_word_looks_blank(build_kernels, device):
    """PTX leaves the bits of a converted NaN open, and this build gives it all ones."""
    if device == "cuda":
        pytest.skip("only the emulator's conversions can be changed")
    matrix = board_input(1, 200)
    matrix[0, 0, 0] = torch.nan
    factor = run("dataflow", build_kernels("EMULATOR_NAN=0xffff"), matrix, fast=0, group=1)
    assert factor[0].diagonal().isnan().all()


@pytest.mark.gpu
@pytest.mark.parametrize(("batch", "n"), [(640, 512), (60, 1024), (2, 4096)])
@pytest.mark.parametrize("fast", [0, 1])
def test_a_full_card_changes_no_bit(kernels, batch, n, fast):
    """Races between the copy engine and the workers show only under this much traffic."""
    matrices = board_input(batch, n)
    matrices[1] = board_input(1, n, "lowrank", cond=4)
    expected = run("dataflow", kernels, matrices, fast=fast, group=1)
    assert_is_factor(matrices, expected, fast)
    for _ in range(30):
        for group in (8, 64):
            factors = run("dataflow", kernels, matrices, fast=fast, group=group)
            assert torch.equal(factors, expected)


@pytest.mark.gpu
def test_the_products_of_cards_without_wgmma(build_kernels):
    portable = build_kernels("CHOLKIT_NO_WGMMA")
    wide = {"width": 256, "tail": 0, "band": 512}
    for name, n, panels in [("dataflow", 1024, {}), ("dataflow", 777, {}), ("wide", 900, wide)]:
        batch = torch.cat([*(matrix_of_kind(k, n, n // 2) for k in KINDS), board_input(40, n)])
        factors = run(name, portable, batch, fast=1, group=20, **panels)
        assert [rung_of(batch[i, None], factors[i, None]) for i in range(4)] == list(KINDS)
        assert_is_factor(batch[1], factors[1])
        assert_is_factor(batch[4:], factors[4:], fast=True)
        for _ in range(10):
            again = run(name, portable, batch, fast=1, group=44, **panels)
            torch.testing.assert_close(again, factors, rtol=0, atol=0, equal_nan=True)
