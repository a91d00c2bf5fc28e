"""What `make sanitize` watches: each CUDA family, on every rung, aligned and not."""

import functools

import torch

import submission as s
from tests.matrices import KINDS, matrix_of_kind, room_for_rounding, rung_of

major, minor = torch.cuda.get_device_capability()
kernels = s.build_kernels(10 * major + minor)


def tiled(driver, **settings):
    return functools.partial(driver, kernels, group=2, tolerance=room_for_rounding(259), **settings)


CASES = [(functools.partial(s.factor_resident, kernels), n) for n in (27, 32, 33, 100, 191, 256)]
for fast, n in [(1, 260), (1, 259), (0, 260)]:
    CASES.append((tiled(s.factor_dataflow, fast=fast), n))
    CASES.append((tiled(s.factor_wide, fast=fast, width=128, band=192), n))
CASES.append((tiled(s.factor_dataflow, fast=1, folded=True), 512))

for engine, n in CASES:
    batch = torch.cat([matrix_of_kind(kind, n, at=n // 2) for kind in KINDS])
    factors = engine(batch).cpu()
    rungs = [rung_of(a[None], factor[None]) for a, factor in zip(batch.cpu(), factors, strict=True)]
    lowest = "fast" if engine.keywords.get("fast") else "accurate"
    assert rungs == [lowest, *KINDS[1:]], (engine, n, rungs)
    print(engine.func.__name__, engine.keywords, n, flush=True)
