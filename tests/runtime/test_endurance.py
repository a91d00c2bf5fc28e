"""`custom_kernel` on a card that is short of memory, or busy with other work."""

import random

import pytest
import torch
import triton
import triton.language as tl

from tests.matrices import board_input, rung_of
from tests.runtime.served import assert_routes_are_served

pytestmark = pytest.mark.gpu

MIB = 1 << 20


@pytest.fixture(autouse=True)
def no_fallback(submission):
    assert_routes_are_served(submission)


def hard_among_easy(batch, n):
    """One matrix climbs to the accurate rung and, where there is room, one fails on every rung."""
    matrices = board_input(batch, n)
    matrices[0] = board_input(1, n, "lowrank", cond=4)
    matrices[2:3, n // 2, n // 2] = -1
    return matrices


@pytest.mark.parametrize(
    ("batch", "n"), [(524288, 8), (2000, 257), (600, 513), (1, 9216), (1, 9217), (1, 16384)]
)
def test_workspace_is_bounded(submission, batch, n):
    matrices = hard_among_easy(batch, n)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    factors = submission.custom_kernel(matrices)
    workspace = torch.cuda.max_memory_allocated() - before - factors.nbytes
    assert workspace <= 1.25 * matrices.nbytes + 64 * MIB
    assert n < 512 or rung_of(matrices[:1], factors[:1]) == "accurate"


def test_memory_does_not_grow_with_the_shapes_seen(submission):
    submission.custom_kernel(board_input(1, 2000))
    before = torch.cuda.memory_allocated()
    for n in range(1, 2000, 7):
        submission.custom_kernel(torch.eye(n, device="cuda"))
    assert torch.cuda.memory_allocated() <= before


@pytest.mark.parametrize("n", [8192, 12288])
@pytest.mark.parametrize("room", [0.5, 1.1, 1.45])
def test_the_call_after_an_out_of_memory_error(submission, n, room):
    """The amounts of room fail the output, and each workspace in turn."""
    matrix = hard_among_easy(1, n)
    expected = submission.custom_kernel(matrix)
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + room * matrix.nbytes
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    hoard = fill_spare_blocks()
    try:
        with pytest.raises(torch.OutOfMemoryError):
            submission.custom_kernel(matrix)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
        del hoard
    assert torch.equal(submission.custom_kernel(matrix), expected)


def fill_spare_blocks():
    """Takes the gaps in memory that torch has reserved, which no limit would keep from a call."""
    blocks = (block for segment in torch.cuda.memory_snapshot() for block in segment["blocks"])
    sizes = [block["size"] for block in blocks if block["state"] == "inactive"]
    return [torch.empty(size, dtype=torch.uint8, device="cuda") for size in sizes if size > 2 * MIB]


@triton.jit
def spin(release, patience):
    while (tl.load(release, volatile=True) == 0) & (patience > 0):
        patience -= 1


def test_mixed_calls_on_a_partly_occupied_card(submission):
    shapes = [(300, 32), (9, 100), (5, 256), (3, 300), (16, 512), (100, 512), (80, 513)]
    shapes += [(3, 2048), (1, 10300)]
    engines = {submission.DISPATCHER.route(0, *shape)[0] for shape in shapes}
    assert engines == {"resident", "lookahead", "dataflow", "folded", "wide"}
    inputs = [board_input(*shape) for shape in shapes]
    inputs += [hard_among_easy(*shape) for shape in shapes[:-1]]
    expected = [submission.custom_kernel(data).view(torch.int32) for data in inputs]
    changed, release = torch.zeros(2, dtype=torch.int32, device="cuda")

    def call_each(indices):
        for i in indices:
            changed.add_(
                (submission.custom_kernel(inputs[i]).view(torch.int32) != expected[i]).any()
            )

    # Loading a kernel or growing torch's pool would wait for the spinning kernel, so do both first.
    call_each(2 * [*range(len(inputs))])
    release.fill_(0)
    torch.cuda.synchronize()
    other = torch.cuda.Stream()
    with torch.cuda.stream(other):
        half_of_card = torch.cuda.get_device_properties().multi_processor_count // 2
        spin[(half_of_card,)](release, 30_000_000, num_warps=32)
    try:
        call_each(random.Random(0).choices(range(len(inputs)), k=2000))
        assert changed.item() == 0
        assert not other.query(), "the other kernel ended before the calls did"
    finally:
        release.fill_(1)
        torch.cuda.synchronize()
