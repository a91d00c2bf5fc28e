"""The matmul_v2 example, on a GPU or under Triton's interpreter."""

import runpy

import pytest
import torch

from cholkit.bundle.build import bundle
from cholkit.paths import builtin_project


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    path = tmp_path_factory.mktemp("matmul") / "submission.py"
    path.write_bytes(bundle(builtin_project() / "examples/matmul_v2"))
    return runpy.run_path(str(path))


def matrices(m, n, k, device):
    """Small whole numbers, whose products add up exactly in any order."""
    dice = torch.Generator().manual_seed(m)
    a, b = (torch.randint(-3, 4, shape, generator=dice) for shape in [(m, k), (k, n)])
    data = tuple(x.to(device, torch.float16) for x in (a, b, torch.full((m, n), torch.nan)))
    return data, (a @ b).to(device, torch.float16)


def test_the_table_routes_a_product_smaller_than_its_tile(built, device):
    data, expected = matrices(32, 512, 32, device)
    assert torch.equal(built["custom_kernel"](data), expected)


@pytest.mark.parametrize("descriptors", ["host", "device"])
@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("tile", ["64x64x64", "128x256x64"])
def test_ragged_edges_and_a_short_last_band(built, device, tile, persistent, descriptors):
    data, expected = matrices(272, 304, 80, device)
    assert torch.equal(built["matmul"](data, tile, 2, 2, persistent, descriptors), expected)


def test_what_a_descriptor_cannot_hold_is_refused(built, device):
    with pytest.raises(ValueError, match="multiples of 8"):
        built["custom_kernel"](matrices(16, 16, 12, device)[0])
