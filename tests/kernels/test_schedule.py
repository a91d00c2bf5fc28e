"""The tile kernel gives the same bits however its work is cut up and whoever runs first."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.kernels.engines import run
from tests.matrices import assert_is_factor, board_input, room_for_rounding, rung_of


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(
    batch=st.integers(1, 3),
    n=st.integers(65, 330),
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
        (321, 128, 0, 64),
        (400, 192, 0, 192),
        (100, 128, 0, 128),
        (330, 64, 210, 64),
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


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"group": 0}, "group"),
        ({"band": 0}, "band"),
        ({"width": 96}, "multiple of 64"),
    ],
)
def test_a_bad_setting_is_named(kernels, setting, cause):
    settings = {"width": 64, "tail": 0, "band": 64, "fast": 1, "group": 1}
    with pytest.raises(ValueError, match=cause):
        run("wide", kernels, board_input(1, 200), **settings | setting)


@pytest.mark.parametrize("name", ["output", "tiles", "tickets", "stamps", "halves", "unscale"])
def test_a_short_buffer_is_named(kernels, name):
    data = board_input(2, 128)
    panel = kernels.Panel(batch=2, n=128, first=0, width=64, group=1)
    buffers = {
        "output": torch.empty_like(data),
        "tiles": data.new_empty(panel.tile_bytes // 4),
        "tickets": data.new_zeros(kernels.TICKET_BYTES // 4),
        "stamps": data.new_zeros(panel.stamp_bytes // 4),
        "halves": data.new_empty((2, 2, 128, 64), dtype=torch.float16),
        "unscale": data.new_empty((2, 128)),
    }

    def launch(output, tiles, tickets, stamps, halves, unscale):
        counters, saved = kernels.Counters(tickets, stamps), kernels.Saved(halves, unscale)
        kernels.factor_panel(data.get_device(), 0, panel, counters, data, output, tiles, saved)

    launch(**buffers)
    short = buffers[name][1:]
    with pytest.raises(ValueError, match=f"{name} has {short.nbytes} bytes, but needs"):
        launch(**{**buffers, name: short})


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
