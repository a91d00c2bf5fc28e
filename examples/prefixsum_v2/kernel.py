"""Launches the kernel of scan.cuh."""

import torch

from cholkit.loader import load_extension
from embedded import EXTENSIONS

Input = tuple[torch.Tensor, torch.Tensor]  # The values, and a buffer for their sums.

# At import, so that the server compiles it before any phase's clock starts.
extension = load_extension(**EXTENSIONS["main"])


def scan(data: Input, threads: int, rows: int, prefetch_mib: int) -> torch.Tensor:
    """Each of a tile's `threads` holds `rows` vectors of four values.

    A tile also asks L2 for the input that lies `prefetch_mib` further on.
    """
    values, sums = data
    for tensor in data:
        if not (tensor.is_cuda and tensor.dtype == torch.float32 and tensor.is_contiguous()):
            raise ValueError("the scan takes contiguous float32 tensors on a GPU")
    if sums.shape != values.shape:
        raise ValueError(f"the values have shape {values.shape}, and the buffer {sums.shape}")
    count, ahead = values.numel(), prefetch_mib * 2**20 // 4
    if tiles := -(-count // (4 * threads * rows)):
        state = values.new_zeros(1 + tiles, dtype=torch.int64)
        extension.launch_scan(
            values.data_ptr(), sums.data_ptr(), count, ahead, state.data_ptr(), tiles, threads, rows
        )
    return sums
