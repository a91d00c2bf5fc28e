"""Where the tile kernel's time goes. Run it as `python -m benchmarks.timeline BATCH N`.

It builds the kernels with CHOLKIT_TRACE, and prints one step of the critical path by phase.
"""

import importlib
import io
from pathlib import Path
from types import ModuleType
from typing import Any

import click
import torch
from inputs import generate_input

from cholkit.card import card_of
from cholkit.errors import CholkitError
from cholkit.files import write_output
from runtime.cuda_engines import Panel
from runtime.modules import build_spec, load_module

TILE, STRIPS = 128, 8
# The fields of TraceRecord, in kernels_cu/common/trace.cuh.
FIELDS = range(11)
BEGUN, LOADED, FED, SUMMED, RECEIVED, SOLVED, PIVOT_BEGUN, PIVOT_DONE, JUDGED, ENDED, BLOCK = FIELDS


def trace(kernels: ModuleType, data: torch.Tensor, **settings: Any) -> torch.Tensor:
    """One launch's records, as [matrix, row, column, strip, field]. Zeros where no task starts."""
    batch, n, _ = data.shape
    panel = Panel(batch, n, 0, n, **settings)
    plan, tile_bytes, stamp_bytes = kernels.plan_panel(data.get_device(), *panel)
    factor = torch.empty_like(data)
    sizes = tile_bytes, kernels.TICKET_BYTES, stamp_bytes
    workspaces = [data.new_zeros(size, dtype=torch.uint8) for size in sizes]
    addresses = [each.data_ptr() for each in workspaces]
    for _ in range(3):  # The first launches load the code and raise the clocks.
        kernels.factor_panel(plan, 0, data.data_ptr(), factor.data_ptr(), 0, *addresses, 0, 0)

    side = -(-n // TILE)
    rows, columns = torch.tril_indices(side, side, device="cpu")
    records = torch.zeros(batch, side, side, STRIPS, len(FIELDS), dtype=torch.int64, device="cpu")
    packed = records[:, rows, columns]
    records[:, rows, columns] = (
        workspaces[0][-packed.nbytes :].cpu().view(torch.int64).view_as(packed)
    )
    return records


def step_phases(records: torch.Tensor) -> dict[str, float]:
    """The mean nanoseconds of each phase, from one diagonal tile's end to the next one's."""
    diagonal = records.diagonal(0, 1, 2).permute(0, 3, 2, 1)
    previous, now = diagonal[:, :-1].unbind(2), diagonal[:, 1:].unbind(2)
    phases = {
        "hand-off": now[RECEIVED][..., 0] - previous[PIVOT_DONE][..., -1],
        "solve": now[PIVOT_BEGUN][..., 0] - now[RECEIVED][..., 0],
        "first pivot": now[PIVOT_DONE][..., 0] - now[PIVOT_BEGUN][..., 0],
        "other pivots": now[PIVOT_DONE][..., -1] - now[PIVOT_DONE][..., 0],
    }
    return {name: spans.double().mean().item() for name, spans in phases.items()}


def draw(records: torch.Tensor, path: Path, title: str) -> None:
    """A line for each thread block, and a bar for each part of each of its tasks."""
    from matplotlib.figure import Figure

    tasks = records[records[..., 0, BEGUN] > 0][:, -1]
    on_path = tasks[:, PIVOT_DONE] > 0
    times = (tasks - tasks[:, BEGUN].min()) / 1000
    everywhere = torch.ones_like(on_path)
    parts = [
        ("load, and sum updates as they appear", "#b8cde0", everywhere, BEGUN, SUMMED),
        ("solve as the diagonal tile arrives", "#e8dfc8", everywhere, SUMMED, RECEIVED),
        ("finish and hand on", "#2f6ea5", everywhere, RECEIVED, ENDED),
        ("critical path", "#d1342b", on_path, RECEIVED, PIVOT_DONE),
    ]
    figure = Figure(figsize=(11, 6), layout="constrained")
    axes = figure.subplots()
    for label, colour, chosen, start, end in parts:
        # The first diagonal tile waits for nothing, so it lacks two moments.
        starts = times[chosen, start].maximum(times[chosen, BEGUN])
        ends = times[chosen, end].maximum(starts)
        axes.hlines(tasks[chosen, BLOCK], starts, ends, colour, linewidth=2, label=label)
    axes.set(title=title, xlabel="µs", ylabel="thread block")
    figure.legend(loc="outside lower center", ncols=len(parts), frameon=False)
    image = io.BytesIO()
    figure.savefig(image, format=path.suffix[1:] or None, dpi=110)
    write_output(path, image.getvalue())


@click.command(help=__doc__)
@click.argument("batch", type=click.IntRange(1))
@click.argument("n", type=click.IntRange(1))
@click.option("--plot", type=click.Path(dir_okay=False, path_type=Path), help="Draw the timeline.")
def main(batch: int, n: int, plot: Path | None) -> None:
    if not torch.cuda.is_available():
        raise click.ClickException("the timeline needs a GPU")
    submission: Any = importlib.import_module("submission")
    engine, settings = submission.DISPATCHER.route(0, batch, n)
    if engine != "dataflow":
        raise click.ClickException(f"{batch}x{n} goes to the {engine} engine, not dataflow")
    kernels = load_module(build_spec("main", card_of(0), "CHOLKIT_TRACE"))
    records = trace(kernels, generate_input(batch, n, 2, 0), **settings)

    title = f"{batch}x{n} on {torch.cuda.get_device_name()}"
    phases = step_phases(records)
    click.echo(f"{title}: nanoseconds in a step of {TILE} columns")
    for name, nanoseconds in {**phases, "step": sum(phases.values())}.items():
        click.echo(f"{name:14}{nanoseconds:8.0f}")
    if plot:
        try:
            draw(records, plot, title)
        except CholkitError as error:
            raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
