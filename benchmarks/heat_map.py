"""Draws the library's speed-up over a grid of batch and n."""

import math
from collections.abc import Mapping
from pathlib import Path

TITLES = "Called directly", "Through torch, after install()"


def draw_speed_ups(
    speed_ups: Mapping[tuple[int, int], tuple[float, float]], card: str, path: Path
) -> None:
    """From (batch, n) to one speed-up for each of `TITLES`."""
    from matplotlib.colors import LogNorm  # Here, since only --plot needs it.
    from matplotlib.figure import Figure

    batches, sizes = (sorted(set(values)) for values in zip(*speed_ups, strict=True))
    figure = Figure(figsize=(14, 8), layout="constrained")
    figure.suptitle(f"cholesky_ex: torch's time over ours, on an {card}")
    for way, axes in enumerate(figure.subplots(len(TITLES))):
        ratios = {shape: each[way] for shape, each in speed_ups.items()}
        rows = [[ratios.get((batch, n), math.nan) for n in sizes] for batch in batches]
        axes.imshow(rows, "YlGn", LogNorm(1, 100), aspect="auto", origin="lower")
        for (batch, n), ratio in ratios.items():
            text, color = f"{ratio:.{int(ratio < 10)}f}", "white" if ratio > 25 else "black"
            place = sizes.index(n), batches.index(batch)
            axes.text(*place, text, color=color, ha="center", va="center", size=8)
        axes.set_xticks(range(len(sizes)), map(str, sizes), size=8)
        axes.set_yticks(range(len(batches)), map(str, batches), size=8)
        axes.set(title=TITLES[way], xlabel="n", ylabel="batch")
    figure.savefig(path, dpi=90)
