"""The library's speed targets. Run it as `python -m benchmarks.library`.

It prints one line for each target, and exits non-zero if any is missed. The evaluator times the
ranked shapes; see docs/library.md.
"""

import functools
import importlib
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
import torch
from inputs import generate_input

from benchmarks.heat_map import draw_speed_ups
from benchmarks.measure import Finding, library_command, microseconds, report

SIZES = [1, 2, 3, 4, 8, 12, 16, 17, 32, 33, 64, 65, 100, 128, 129, 200, 256, 257, 320, 321, 385]
SIZES += [512, 513, 641, 1000, 1024, 2048, 2049, 3072, 4096, 8192, 16384, 32768]
BATCHES = [4**power for power in range(12)]
LARGE_BYTES, MOST_BYTES = 2**24, 2**30
MARGIN_IF_LARGE = 3.5


def _input(batch: int, n: int) -> torch.Tensor:
    data: torch.Tensor = generate_input(batch, n, 2, 0)
    return data


def _three_ways(library: Any, data: torch.Tensor) -> tuple[float, float, float]:
    """Directly, through torch, and torch's own."""
    direct, theirs = microseconds([library.cholesky_ex, torch.linalg.cholesky_ex], data, 3)
    with library.installed():
        (through,) = microseconds([torch.linalg.cholesky_ex], data, 3)
    return direct, through, theirs


def _batches(n: int) -> list[int]:
    return [batch for batch in BATCHES if 4 * batch * n * n <= MOST_BYTES]


def grid(library: Any, plot: Path | None = None) -> Iterator[Finding]:
    """Each size also gets the smallest batch that counts as large, where the margin is hardest."""
    speed_ups = {}
    for n in SIZES:
        first_large = -(-LARGE_BYTES // (4 * n * n))
        for batch in sorted({*_batches(n), first_large}):
            direct, through, theirs = _three_ways(library, _input(batch, n))
            text = f"{direct:.1f} us, through torch {through:.1f}, torch {theirs:.1f}"
            margin = MARGIN_IF_LARGE if batch >= first_large else 1
            yield f"grid {batch}x{n}: {text}", margin * max(direct, through) <= theirs
            if batch in BATCHES:
                speed_ups[batch, n] = theirs / direct, theirs / through
    if plot:
        draw_speed_ups(speed_ups, torch.cuda.get_device_name(), plot)


def against_a_copy(library: Any) -> Iterator[Finding]:
    for batch, n in [(1048576, 3), (262144, 8)]:
        ours, copy = microseconds([library.cholesky_ex, torch.clone], _input(batch, n))
        yield f"copy {batch}x{n}: {ours:.1f} us, a copy {copy:.1f}", ours <= 2 * copy


def _host_microseconds(function: Callable[[torch.Tensor], object], data: torch.Tensor) -> float:
    """In runs too short to fill the GPU's queue, so the host never waits."""
    runs = []
    for _ in range(21):
        torch.cuda.synchronize()
        began = time.perf_counter()
        for _ in range(50):
            function(data)
        runs.append((time.perf_counter() - began) * 1e6 / 50)
    return statistics.median(runs)


def host_times(library: Any) -> Iterator[Finding]:
    of_torch = functools.partial(_host_microseconds, torch.linalg.cholesky_ex)
    for batch, n in [(1, 8), (4096, 32), (64, 256)]:
        direct = _host_microseconds(library.cholesky_ex, _input(batch, n))
        with library.installed():
            through = of_torch(_input(batch, n))
        text = f"host {batch}x{n}: {direct:.1f} us, through torch {through:.1f}"
        yield text, max(direct, through) <= 20
    unserved = _input(1, 8).double()
    alone = of_torch(unserved)
    with library.installed():
        detour = of_torch(unserved) - alone
    yield f"host float64: {detour:+.1f} us on torch's {alone:.1f}", detour <= 10


def without_cuda(library: Any) -> Iterator[Finding]:
    """The library's choice between Triton and torch, where the CUDA engines cannot serve."""
    internals = importlib.import_module(library.explain.__globals__["plan_for"].__module__)
    for n in [8, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192]:
        for batch in sorted({2, *_batches(n)[:7]}):
            data = _input(batch, n)
            layout = internals.layout_of(data.shape, data.stride(), False, True)
            engines = [functools.partial(internals.run_triton, layout), torch.linalg.cholesky_ex]
            triton, theirs = microseconds(engines, data, 1)
            is_chosen = internals._triton_beats_torch(batch, n)
            text = f"triton {batch}x{n}: {triton:.0f} us, torch {theirs:.0f}, chosen: {is_chosen}"
            yield text, triton <= theirs or not is_chosen


GROUPS: dict[str, Callable[[Any], Iterator[Finding]]] = {
    "host": host_times,
    "copy": against_a_copy,
    "grid": grid,
    "triton": without_cuda,
}


@library_command(GROUPS, __doc__)
@click.option("--plot", type=click.Path(path_type=Path), help="Where to save the grid's heat map.")
def main(groups: tuple[str, ...], library: Any, plot: Path | None) -> None:
    measures = GROUPS | {"grid": functools.partial(grid, plot=plot)}
    report(finding for group in groups or GROUPS for finding in measures[group](library))


if __name__ == "__main__":
    main()
