"""What `make sanitize` watches: each CUDA family, on every rung, aligned and not."""

import torch

import submission
from tests.kernels.engines import run
from tests.matrices import KINDS, matrix_of_kind, room_for_rounding, rung_of

kernels = submission.launcher_for(0).kernels

CASES = [("resident", n, {}) for n in (27, 32, 33, 100, 191, 256)]
CASES += [("lookahead", n, {}) for n in (84, 116, 128, 212, 256)]
for fast, n in [(1, 388), (1, 259), (0, 260)]:
    CASES.append(("dataflow", n, {"fast": fast, "group": 2}))
    CASES.append(("wide", n, {"fast": fast, "group": 2, "width": 128, "tail": 0, "band": 192}))
CASES.append(("folded", 512, {"fast": 1, "group": 2}))

for name, n, settings in CASES:
    batch = torch.cat([matrix_of_kind(kind, n, at=n // 2) for kind in KINDS])
    factors = run(name, kernels, batch, room_for_rounding(n), **settings).cpu()
    rungs = [rung_of(a[None], factor[None]) for a, factor in zip(batch.cpu(), factors, strict=True)]
    lowest = "fast" if settings.get("fast") else "accurate"
    assert rungs == [lowest, *KINDS[1:]], (name, n, settings, rungs)
    print(name, n, settings, flush=True)
