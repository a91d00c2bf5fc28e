"""The library among a program's other GPU work, on the card's own routes."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from stress_inputs import generate_stress_input

from tests.matrices import board_input, residual_units

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("no_fallback")]

# On an H100: by warp, by block, dataflow aligned and not, and wide.
SHAPES = [(300, 32), (9, 200), (3, 1024), (80, 513), (2, 10300)]
each_shape = pytest.mark.parametrize(("batch", "n"), SHAPES)
DELAY_CYCLES = 200_000_000


@pytest.fixture
def no_fallback(library):
    assert library.explain(board_input(1, 64)).engine == "resident"


def with_one_failure(batch, n, seed):
    matrices = board_input(batch, n, seed=seed)
    row = n // (2 + seed)
    matrices[seed % batch, row, row] = -1
    return matrices


def assert_same_bits(result, expected):
    torch.testing.assert_close(tuple(result), tuple(expected), rtol=0, atol=0, equal_nan=True)


def check_two_replays(library, batch, n):
    source = board_input(batch, n)
    library.cholesky_ex(source)  # Compiles.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = library.cholesky_ex(source)
    for data in (with_one_failure(batch, n, 1), board_input(batch, n, seed=2)):
        source.copy_(data)
        graph.replay()
        assert_same_bits(captured, library.cholesky_ex(data))
    assert not captured.info.any()


def check_two_streams(library, batch, n):
    """Each input arrives late on its stream, so a launch on any other would read zeros."""
    inputs = [with_one_failure(batch, n, seed) for seed in range(2)]
    expected = [library.cholesky_ex(data) for data in inputs]
    buffers = [torch.zeros_like(data) for data in inputs]
    torch.cuda.synchronize()

    def work(data, buffer):
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(DELAY_CYCLES)
            buffer.copy_(data)
            return [library.cholesky_ex(buffer) for _ in range(4)]

    with ThreadPoolExecutor(2) as threads:
        results = list(threads.map(work, inputs, buffers))
    torch.cuda.synchronize()
    for repeats, wanted in zip(results, expected, strict=True):
        for result in repeats:
            assert_same_bits(result, wanted)


@pytest.mark.parametrize("check", [check_two_replays, check_two_streams])
class TestAmongOtherWork:
    @each_shape
    def test_the_cards_routes(self, library, check, batch, n):
        check(library, batch, n)

    def test_every_engine(self, routed, check):
        check(routed, 5, 200)


@each_shape
def test_info_matches_torch_and_the_host_never_waits(library, batch, n):
    matrices = with_one_failure(batch, n, 1)
    library.cholesky_ex(matrices)
    torch.cuda.set_sync_debug_mode("error")
    try:
        info = library.cholesky_ex(matrices).info
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.equal(info, torch.linalg.cholesky_ex(matrices).info)


@each_shape
@pytest.mark.parametrize("case", ["dense", "lowrank"])
def test_the_residual_is_under_half_a_unit(library, batch, n, case):
    matrices = board_input(batch, n, case)
    assert residual_units(matrices, library.cholesky(matrices)) < 0.5


def test_truncation_fails_no_matrix_of_equal_entries(library):
    """Their errors add up. With sums of 64 columns, one fails whose least eigenvalue is 3e-5."""
    spec = {"batch": 640, "n": 512, "case": "kron-coupled", "cond": 4, "seed": 825924}
    assert not library.cholesky_ex(generate_stress_input(spec)).info.any()


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
@each_shape
def test_the_inputs_device_need_not_be_current(library, batch, n):
    matrices = board_input(batch, n).to("cuda:1")
    assert residual_units(matrices, library.cholesky(matrices)) < 0.5
    assert torch.cuda.current_device() == 0
