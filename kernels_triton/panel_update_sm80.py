"""The panel's update for cards without tensor descriptors, in 99 KiB of shared memory."""

import torch
import triton
import triton.language as tl

from .panel_update import update_panel_tile

SM80_SIDE = tl.constexpr(128)
SM80_DEPTH = tl.constexpr(32)


@triton.jit
def _load_by_pointers(halves, row: tl.tensor, k: tl.tensor) -> tl.tensor:
    """It needs no mask: the halves have whole tiles, and panels start at one."""
    first, pitch = halves
    corner = first + row.to(tl.int64) * pitch + k
    return tl.load(corner + tl.arange(0, SM80_SIDE)[:, None] * pitch + tl.arange(0, SM80_DEPTH))


def update_panel_sm80(
    data: torch.Tensor,
    factor: torch.Tensor,
    halves: torch.Tensor,
    unscale: torch.Tensor,
    first: int,
    end: int,
) -> None:
    """As `update_panel`."""
    (batch, planes, rows, pitch), n, side = halves.shape, data.shape[-1], SM80_SIDE.value
    grid = triton.cdiv(n - first, side), triton.cdiv(end - first, side), batch
    with torch.cuda.device_of(data):
        update_panel_tile[grid](
            data, factor, (halves, pitch), (halves, pitch), unscale, n, rows, first, end,
            _load_by_pointers, planes, side, side, SM80_DEPTH.value, num_warps=8, num_stages=3,
        )  # fmt: skip
