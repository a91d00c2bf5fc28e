"""The CUDA engines of any build, as the leaderboard's file runs them."""

from runtime.cuda_engines import BOARD_TOLERANCE, CudaEngines
from runtime.policy import Policy, default_queue

POLICY = Policy(may_round=True, queue=default_queue, kept_counters={})


def run(name, kernels, data, tolerance=BOARD_TOLERANCE, **settings):
    return getattr(CudaEngines(kernels, POLICY, tolerance), name)(data, **settings)
