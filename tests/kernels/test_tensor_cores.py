"""The model of a tensor core's sum that the fast rung's proof assumes, and PTX does not promise."""

import pytest
import torch
import triton
import triton.language as tl

from tests.matrices import EPS


@triton.jit
def one_step(a, b, c, d, SIDE: tl.constexpr):
    side, depth = tl.arange(0, SIDE), tl.arange(0, 16)
    operands = tl.program_id(0) * SIDE * 16 + side[:, None] * 16 + depth
    sums = tl.program_id(0) * SIDE * SIDE + side[:, None] * SIDE + side
    total = tl.dot(tl.load(a + operands), tl.load(b + operands).T, tl.load(c + sums))
    tl.store(d + sums, total)


@pytest.mark.gpu
@pytest.mark.parametrize("side", [16, 128])  # A warp's instruction, and the card's largest.
@pytest.mark.parametrize("lowest", [-1, 0])  # With one sign, the truncations add up.
def test_a_step_loses_no_more_than_the_model_says(side, lowest):
    generator = torch.Generator("cuda").manual_seed(side)

    def draw(columns, exponents):
        values = torch.empty(2000, side, columns, device="cuda")
        powers = torch.randint(*exponents, (2000, side, 1), device="cuda", generator=generator)
        values.uniform_(lowest, 1, generator=generator)
        return (values + values.sign()) * 2.0**powers

    a, b, c = draw(16, (-13, 4)).half(), draw(16, (-13, 4)).half(), draw(side, (-10, 10))
    d = torch.empty_like(c)
    one_step[(len(d),)](a, b, c, d, side)
    error = (c.double() + a.double() @ b.double().mT - d).abs()
    largest = (a[:, :, None].float() * b[:, None].float()).abs().amax(-1).maximum(c.abs())
    assert (error <= EPS * (4 * largest + d.abs())).all()
    assert (error > EPS * largest).any()
