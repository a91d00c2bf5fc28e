"""The library's engines. Each goes from any strided tensor to a new factor and `info`.

No result is a view, because torch's dispatcher and autograd take an operator's results as fresh.
"""

import functools
from collections.abc import Callable

import torch

from cholkit.dispatch import Engine, Key, Unserved
from cholkit.routing import Choice

from ..embedded import WITH_CUDA
from ..tensors import KERNEL_DTYPES
from .cards import library_card
from .fallback import check_not_given_up
from .layout import Layout, transposed_if
from .triton_kernels import factor_blocked

if WITH_CUDA:
    from ..cards import runs_sm80_code
    from ..cuda_engines import Launcher, dataflow, wide
    from .fallback import check_triton_runs
    from .loading import current_stream, module_on
    from .triton_kernels import update_panel, update_panel_sm80

FactorAndInfo = tuple[torch.Tensor, torch.Tensor]
RunFactor = Callable[[torch.Tensor], FactorAndInfo]


def _new_info(layout: Layout, data: torch.Tensor) -> torch.Tensor:
    return data.new_empty(layout.shape[:-2], dtype=torch.int32)


def _row_major_batch(layout: Layout, data: torch.Tensor) -> torch.Tensor:
    return transposed_if(layout.upper, data).contiguous().view(layout.batch, layout.n, layout.n)


def first_failed_minors(factor: torch.Tensor, known: torch.Tensor | None = None) -> torch.Tensor:
    """LAPACK's `info`, read off the diagonals, unless `known` names an earlier failure.

    A bad entry spoils its own row and later ones, never an earlier one. This uses torch's
    operators alone, since it must work with no compiler.
    """
    is_sound = factor.diagonal(0, -2, -1) > 0
    all_sound, first_bad = is_sound.min(-1)
    found = torch.where(all_sound, 0, first_bad + 1).int()
    if known is None:
        return found
    return torch.where((known > 0) & (all_sound | (known < found)), known, found)


def run_torch(layout: Layout, data: torch.Tensor) -> FactorAndInfo:
    """Torch's kernel, with a direct call's layout. On a GPU its own `info` lets NaN through."""
    factor, info = data.new_empty_strided(layout.shape, layout.strides), _new_info(layout, data)
    torch.linalg.cholesky_ex(data, upper=layout.upper, out=(factor, info))
    return factor, first_failed_minors(factor, info)


def _run_triton(layout: Layout, data: torch.Tensor) -> FactorAndInfo:
    factor = factor_blocked(_row_major_batch(layout, data), may_lift=False)
    if layout.output_by_columns:
        factor = factor.mT.clone(memory_format=torch.contiguous_format)
    return factor.as_strided_(layout.shape, layout.strides), first_failed_minors(factor)


def _plan_triton(key: Key) -> RunFactor:
    check_not_given_up(library_card(key.device))
    return functools.partial(_run_triton, key.layout)


ENGINES = {
    "triton": Engine(_plan_triton, dtypes=KERNEL_DTYPES),
    "torch": Engine(lambda key: functools.partial(run_torch, key.layout)),
}

if WITH_CUDA:

    def _plan_resident(key: Key) -> RunFactor:
        """One launch, which reads and writes either order."""
        device, kernels = key.device, module_on("library", key.device)
        shape, strides, batch, n, _, is_dense, input_by_columns, output_by_columns = key.layout
        if n > kernels.LARGEST_SMALL:
            raise Unserved(f"on this card, resident does not serve n = {n}")
        leading = shape[:-2]

        def run(data: torch.Tensor) -> FactorAndInfo:
            if not is_dense:
                data = data.contiguous()
            factor = data.new_empty_strided(shape, strides)
            info = data.new_empty(leading, dtype=torch.int32)
            kernels.factor_small(
                device, current_stream(device), data.data_ptr(), factor.data_ptr(), info.data_ptr(),
                batch, n, input_by_columns, output_by_columns,
            )  # fmt: skip
            return factor, info

        return run

    def _launcher(device: int) -> Launcher:
        """Calls may overlap on two streams or be captured in a graph, so they share nothing."""
        update = update_panel_sm80 if runs_sm80_code(library_card(device)) else update_panel
        return Launcher(module_on("tiles", device), device, current_stream, update)

    def _run_tiles(
        run: Callable[..., torch.Tensor], layout: Layout, data: torch.Tensor
    ) -> FactorAndInfo:
        info = _new_info(layout, data)
        factor = run(_row_major_batch(layout, data), info)
        return factor.as_strided_(layout.shape, layout.strides), info

    def _plan_dataflow(key: Key, group: int) -> RunFactor:
        (batch, n), by_columns = key.sizes, key.layout.output_by_columns
        run = dataflow(_launcher(key.device), batch, n, by_columns, fast=0, group=group)
        return functools.partial(_run_tiles, run, key.layout)

    def _load_wide(device: int) -> tuple[Launcher, Callable[..., None]]:
        check_triton_runs(library_card(device), device)
        return _launcher(device), module_on("library", device).transpose_factors

    def _plan_wide(key: Key, **settings: int) -> RunFactor:
        """Its panels are updated in the factor's memory, by rows, so it transposes at the end."""
        launcher, transpose = _load_wide(key.device)
        by_rows = wide(launcher, *key.sizes, fast=0, **settings)

        def by_columns(data: torch.Tensor, info: torch.Tensor) -> torch.Tensor:
            factor = by_rows(data, info)
            transpose(key.device, current_stream(key.device), factor.data_ptr(), *key.sizes)
            return factor

        run = by_columns if key.layout.output_by_columns else by_rows
        return functools.partial(_run_tiles, run, key.layout)

    ENGINES |= {
        "resident": Engine(
            _plan_resident,
            functools.partial(module_on, "library"),
            KERNEL_DTYPES,
            instead=Choice("dataflow", (("group", 64),)),
        ),
        "dataflow": Engine(_plan_dataflow, _launcher, KERNEL_DTYPES, {"group": 1}),
        "wide": Engine(
            _plan_wide,
            _load_wide,
            KERNEL_DTYPES,
            {"width": 1, "tail": 0, "band": 1, "group": 1},
            instead=Choice("dataflow", (("group", 1),)),
        ),
    }
