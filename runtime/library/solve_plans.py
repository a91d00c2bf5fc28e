"""From a solve's tensors to the launches that serve it. The choice is made once for each layout."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from runtime.embedded import WITH_CUDA
from runtime.library.cards import card_of
from runtime.library.engines import POLICY
from runtime.library.fallback import why_given_up, with_fallback
from runtime.library.layout import Sizes
from runtime.library.plans import NOT_BUILT, UNSUITED
from runtime.library.routing import routes_of
from runtime.library.solve_engines import solve_engine
from runtime.library.systems import (
    Routine,
    has_gaps,
    has_solutions,
    new_result,
    system_of,
    without_gaps,
)
from runtime.library.torch_solves import solve_by_torch
from runtime.tensors import suits_engines

if WITH_CUDA:
    from runtime.library.kernels import load_part

MOST_BATCH_AXES = 4
MOST_SIDES = 2**30  # In the whole batch. The kernels count them in 32 bits.


class SolvePlan(NamedTuple):
    engine: str
    reason: str
    # From the triangle and the sides to the result. With None, the caller asks torch.
    run: Callable[[torch.Tensor, torch.Tensor], torch.Tensor] | None = None


def plan_solve(routine: Routine, triangle: torch.Tensor, sides: torch.Tensor) -> SolvePlan:
    """For any strided tensors. An inverse has no sides, and passes its triangle twice."""
    device = triangle.get_device()
    if not (suits_engines(triangle) and suits_engines(sides) and sides.get_device() == device):
        return SolvePlan("torch", UNSUITED)
    layouts = triangle.shape, triangle.stride(), sides.shape, sides.stride()
    return _solve_plan(device, routine, *layouts)


def solve(routine: Routine, triangle: torch.Tensor, sides: torch.Tensor) -> torch.Tensor:
    """By our kernels if they serve, and otherwise by torch's."""
    run = plan_solve(routine, triangle, sides).run
    return run(triangle, sides) if run else solve_by_torch(routine, triangle, sides)


@functools.lru_cache(maxsize=4096)
def _solve_plan(device: int, routine: Routine, *layouts: Sizes) -> SolvePlan:
    triangle = torch.empty_strided(layouts[0], layouts[1], dtype=torch.float32, device="meta")
    sides = triangle.new_empty_strided(layouts[2], layouts[3])
    if not has_solutions(triangle, sides, routine.left):
        return SolvePlan("torch", "there is no system to solve")
    plan = _dense_plan(device, routine, without_gaps(triangle), without_gaps(sides))
    if (run := plan.run) is None:
        return plan
    if has_gaps(triangle) or has_gaps(sides):
        run = functools.partial(_run_without_gaps, routine, run)
    instead = functools.partial(_solve_instead, routine)
    return plan._replace(run=with_fallback(card_of(device), run, instead))


def _run_without_gaps(
    routine: Routine, run: Callable[..., torch.Tensor], triangle: torch.Tensor, sides: torch.Tensor
) -> torch.Tensor:
    return run(without_gaps(triangle), sides if routine.name == "potri" else without_gaps(sides))


def _solve_instead(routine: Routine, triangle: torch.Tensor, sides: torch.Tensor) -> torch.Tensor:
    _solve_plan.cache_clear()  # First, because under `install()` torch's functions come back here.
    return solve_by_torch(routine, triangle, sides)


def _dense_plan(
    device: int, routine: Routine, triangle: torch.Tensor, sides: torch.Tensor
) -> SolvePlan:
    result = new_result(routine.name, triangle, sides)
    system = system_of(routine, triangle, result if routine.name == "potri" else sides, result)
    batch = math.prod(system.batch)
    if len(system.batch) > MOST_BATCH_AXES:
        return SolvePlan("torch", f"the batch has over {MOST_BATCH_AXES} axes that do not merge")
    if batch * system.columns > MOST_SIDES:
        return SolvePlan("torch", "there are over 2^30 right-hand sides")
    if device < 0:
        return SolvePlan("torch", UNSUITED)
    if WITH_CUDA:
        card = card_of(device)
        if why_given_up(card) or (kernels := load_part("solves", device)) is None:
            return SolvePlan("torch", why_given_up(card))
        engine, reason = solve_engine(batch, system.n, system.columns)
        # Such a solve is mostly products, as the factorization is.
        if engine == "dataflow" and routes_of(card).route(batch, system.n).choice.engine == "torch":
            return SolvePlan("torch", f"this card's route for {batch}x{system.n}")
        described, counter_bytes = kernels.plan_system(engine, *system)
        launch, layout = getattr(kernels, routine.name), (result.shape, result.stride())
        run = functools.partial(_run_solve, launch, described, counter_bytes, layout)
        if routine.name != "potri" or engine == "tiny":
            return SolvePlan(engine, reason, run)
        # The sides of a larger inverse are its workspace.
        return SolvePlan(engine, reason, lambda t, _: run(t, t.new_empty_strided(*layout)))
    return SolvePlan("torch", NOT_BUILT)


def _run_solve(
    launch: Callable[..., None], system: Any, counter_bytes: int, layout: tuple[Sizes, Sizes],
    triangle: torch.Tensor, sides: torch.Tensor,
) -> torch.Tensor:  # fmt: skip
    result, device = sides.new_empty_strided(*layout), sides.get_device()
    counters = sides.new_empty(counter_bytes // 4) if counter_bytes else result
    launch(
        device, POLICY.queue(device), system,
        counters.data_ptr(), triangle.data_ptr(), sides.data_ptr(), result.data_ptr(),
    )  # fmt: skip
    return result
