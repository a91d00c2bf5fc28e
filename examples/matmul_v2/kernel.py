"""C = A B in FP16, with FP32 sums. Tensor descriptors become TMA copies on cards that have them.

The board's tolerance is below one FP16 step, so the result must have the very bits of torch's.
Each tile is therefore summed in one accumulator, in the order of k, and k is never split.
"""

import functools

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

Input = tuple[torch.Tensor, torch.Tensor, torch.Tensor]  # A, B and a buffer for C.


@triton.jit
def _multiply_tile(a, b, c, tile, m, n, k, group):
    ROWS: tl.constexpr = a.block_shape[0]
    DEPTH: tl.constexpr = a.block_shape[1]
    COLUMNS: tl.constexpr = b.block_shape[1]
    # Tiles cross C in bands of `group` rows, so that those that run together share operands in L2.
    down, across = tl.cdiv(m, ROWS), tl.cdiv(n, COLUMNS)
    row, column = tl.swizzle2d(tile // across, tile % across, down, across, group)
    top, left = row * ROWS, column * COLUMNS

    # Beyond an edge, a descriptor reads zeros and writes nothing.
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for step in range(tl.cdiv(k, DEPTH)):
        total = tl.dot(a.load([top, step * DEPTH]), b.load([step * DEPTH, left]), total)

    # The store goes through shared memory. Half a tile at a time leaves room for another stage.
    near, far = total.reshape(ROWS, 2, COLUMNS // 2).permute(0, 2, 1).split()
    c.store([top, left], near.to(tl.float16))
    c.store([top, left + COLUMNS // 2], far.to(tl.float16))


@triton.jit(do_not_specialize=["group"])
def _multiply(
    a,
    b,
    c,
    m,
    n,
    k,
    group,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
    PERSISTENT: tl.constexpr,
    ARE_POINTERS: tl.constexpr,
):
    if ARE_POINTERS:
        a = tl.make_tensor_descriptor(a, [m, k], [k, 1], [ROWS, DEPTH])
        b = tl.make_tensor_descriptor(b, [k, n], [n, 1], [DEPTH, COLUMNS])
        c = tl.make_tensor_descriptor(c, [m, n], [n, 1], [ROWS, COLUMNS // 2])
    if PERSISTENT:
        # One pipeline over both loops: the next tile's loads overlap this one's epilogue.
        tiles = tl.cdiv(m, ROWS) * tl.cdiv(n, COLUMNS)
        for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=True):
            _multiply_tile(a, b, c, tile, m, n, k, group)
    else:
        _multiply_tile(a, b, c, tl.program_id(0), m, n, k, group)


@functools.cache
def _multiprocessors(device: torch.device) -> int:
    is_gpu = device.type == "cuda"  # Triton's interpreter runs on the CPU.
    return torch.cuda.get_device_properties(device).multi_processor_count if is_gpu else 1


def _allocate(size: int, *_: object) -> torch.Tensor:
    """Room for the descriptors that a kernel makes."""
    return torch.empty(size, dtype=torch.int8, device="cuda")


def matmul(
    data: Input, tile: str, stages: int, group: int, persistent: bool, descriptors: str
) -> torch.Tensor:
    """`tile` is ROWSxCOLUMNSxDEPTH. It is one setting, since the three are good only together.

    `descriptors` says who makes them, the `host` or the `device`. The board's clock can count the
    launch's Python, so which is faster depends on the CPU too.
    """
    a, b, c = data
    (m, k), n = a.shape, b.shape[1]
    if (b.shape[0], *c.shape) != (k, m, n):
        raise ValueError(f"the shapes {a.shape}, {b.shape} and {c.shape} make no product")
    if any(x.dtype != torch.float16 or not x.is_contiguous() for x in data):
        raise ValueError("the matrices must be contiguous float16")
    if n % 8 or k % 8 or any(x.data_ptr() % 16 for x in data):
        raise ValueError("every row must be aligned to 16 bytes, so n and k must be multiples of 8")
    rows, columns, depth = map(int, tile.split("x"))
    if are_pointers := descriptors == "device":
        triton.set_allocator(_allocate)
    elif descriptors == "host":
        blocks = [rows, depth], [depth, columns], [rows, columns // 2]
        a, b, c = map(TensorDescriptor.from_tensor, data, blocks)
    else:
        raise ValueError(f"descriptors is {descriptors!r}, and not 'host' or 'device'")
    tiles = -(-m // rows) * -(-n // columns)
    programs = min(tiles, _multiprocessors(data[0].device)) if persistent else tiles
    warps = 8 if rows * columns > 128 * 128 else 4  # At most 128 sums in a thread's registers.
    constants = rows, columns, depth, persistent, are_pointers
    _multiply[(programs,)](a, b, c, m, n, k, group, *constants, num_warps=warps, num_stages=stages)
    return data[2]
