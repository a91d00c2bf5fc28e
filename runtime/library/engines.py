"""The library's engines. Each goes from any strided tensor to a factor and a new `info`.

It may be given memory for the factor, with the layout's strides. If it cannot use that, it returns
a new factor, which the caller copies.

No result is a view, because torch's dispatcher and autograd take an operator's results as fresh.
"""

import functools
from collections.abc import Callable
from typing import Any, Protocol

import torch

from cholkit.dispatch import Engine, Key, Unserved
from cholkit.routing import Choice

from ..embedded import WITH_CUDA
from ..tensors import KERNEL_DTYPES
from .cards import library_card
from .fallback import check_not_given_up
from .layout import Layout, Memory, dense_strides, transposed_if
from .triton_kernels import factor_blocked

if WITH_CUDA:
    from ..allocation import allocator_of
    from ..cards import runs_sm80_code
    from ..cuda_engines import Launcher, Run, dataflow, wide
    from .fallback import check_triton_runs
    from .loading import current_stream, module_on
    from .triton_kernels import update_panel, update_panel_sm80

FactorAndInfo = tuple[torch.Tensor, torch.Tensor]


class RunFactor(Protocol):
    def __call__(self, data: torch.Tensor, out: Memory = None, /) -> FactorAndInfo: ...


def _new_info(layout: Layout, data: torch.Tensor) -> torch.Tensor:
    return data.new_empty(layout.shape[:-2], dtype=torch.int32)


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


def run_torch(
    layout: Layout, data: torch.Tensor, out: Memory = None, *, frugal: bool = False
) -> FactorAndInfo:
    """Torch's kernel, with the layout's strides. On a GPU its own `info` lets NaN through.

    Torch copies a row-major factor from a column-major one, unless it is `frugal` and transposes.
    """
    factor = data.new_empty_strided(layout.shape, layout.strides) if out is None else out
    info, turn = _new_info(layout, data), frugal and layout.strides[-1] == 1
    outputs = transposed_if(turn, factor), info
    torch.linalg.cholesky_ex(transposed_if(turn, data), upper=layout.upper != turn, out=outputs)
    return factor, first_failed_minors(factor, info)


def _run_triton(layout: Layout, data: torch.Tensor, _: Memory = None) -> FactorAndInfo:
    lower = transposed_if(layout.upper, data).contiguous().view(layout.batch, layout.n, layout.n)
    factor = factor_blocked(lower, may_lift=False)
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

    def plan_by_launch(launch: Callable[..., None], key: Key, in_place: bool) -> RunFactor:
        """For kernels that take either order as it is. `in_place` says whether they can work so."""
        device, dtype, _, layout = key
        shape, strides, batch, n, _, is_dense, from_columns, to_columns, is_same_memory = layout
        leading, allocate = shape[:-2], allocator_of(device)
        info_strides = leading and dense_strides((*leading, 1, 1), False)[:-2]
        needs_memory = is_same_memory and not in_place

        def run(data: torch.Tensor, factor: Memory = None) -> FactorAndInfo:
            if not is_dense:
                data = data.contiguous()
            if factor is None or needs_memory:
                factor = allocate(shape, strides, dtype)
            info = allocate(leading, info_strides, torch.int32)
            launch(
                device, current_stream(device), data.data_ptr(), factor.data_ptr(), info.data_ptr(),
                batch, n, from_columns, to_columns,
            )  # fmt: skip
            return factor, info

        return run

    def plan_resident(module: str, key: Key) -> RunFactor:
        kernels, n = module_on(module, key.device), key.sizes[1]
        if n > kernels.LARGEST_SMALL:
            raise Unserved(f"on this card, resident does not serve n = {n}")
        return plan_by_launch(kernels.factor_small, key, False)  # A failed matrix is read again.

    def _launcher(device: int) -> Launcher:
        """Calls may overlap on two streams or be captured in a graph, so they share nothing."""
        update = update_panel_sm80 if runs_sm80_code(library_card(device)) else update_panel
        return Launcher(module_on("tiles", device), device, current_stream, update)

    def _in_any_order(key: Key, tiles: Run, by_columns: bool) -> RunFactor:
        """`tiles` reads row-major triangles, and `by_columns` is the order that it writes.

        Any other input is rearranged into the factor's memory, and factored there.
        """
        device, layout, (batch, n) = key.device, key.layout, key.sizes
        is_moved, is_turned = _is_moved(layout), layout.output_by_columns != by_columns
        kernels: Any = (is_moved or is_turned) and module_on("library", device)

        def run(data: torch.Tensor, factor: Memory = None) -> FactorAndInfo:
            if factor is None:
                factor = data.new_empty_strided(layout.shape, layout.strides)
            info, stream = _new_info(layout, data), current_stream(device)
            if not layout.is_dense:
                by_rows = transposed_if(layout.strides[-1] != 1, factor)
                by_rows.copy_(transposed_if(layout.upper, data))
            elif is_moved:
                kernels.transpose_inputs(
                    device, stream, data.data_ptr(), factor.data_ptr(), batch, n
                )
            tiles(factor if is_moved else data, (factor, info))
            if is_turned:
                kernels.transpose_factors(device, stream, factor.data_ptr(), batch, n)
            return factor, info

        return run

    def _is_moved(layout: Layout) -> bool:
        return layout.input_by_columns or not layout.is_dense

    def _plan_dataflow(key: Key, group: int) -> RunFactor:
        by_columns = key.layout.output_by_columns and not _is_moved(key.layout)
        batch, n = key.sizes
        tiles = dataflow(_launcher(key.device), batch, n, by_columns, fast=0, group=group)
        return _in_any_order(key, tiles, by_columns)

    def _load_wide(device: int) -> Launcher:
        check_triton_runs(library_card(device), device)
        return _launcher(device)

    def _plan_wide(key: Key, **settings: int) -> RunFactor:
        """Its panels are updated in the factor's memory, by rows."""
        if key.layout.in_place:  # Nothing could take over if a later panel failed to launch.
            raise Unserved("wide does not overwrite its input")
        tiles = wide(_load_wide(key.device), *key.sizes, fast=0, **settings)
        return _in_any_order(key, tiles, by_columns=False)

    ENGINES |= {
        "resident": Engine(
            functools.partial(plan_resident, "library"),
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
