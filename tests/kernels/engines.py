"""The CUDA engines of any build, as the leaderboard's file runs them."""

from kernels_triton.panel_update import update_panel
from runtime import cuda_engines
from runtime.cuda_engines import BOARD_TOLERANCE, Launcher


def plan(name, kernels, data, tolerance=BOARD_TOLERANCE, **settings):
    launcher = Launcher(kernels, data.get_device(), None, update_panel, tolerance)
    return getattr(cuda_engines, name)(launcher, *data.shape[:2], **settings)


def run(name, kernels, data, tolerance=BOARD_TOLERANCE, **settings):
    return plan(name, kernels, data, tolerance, **settings)(data)
