from runtime.drivers import CUDA_DRIVERS
from runtime.embedded import ROUTE_TABLES
from runtime.extension import load_kernels
from runtime.policy import FORCED_SETTINGS


def describe():
    return FORCED_SETTINGS, list(CUDA_DRIVERS), list(ROUTE_TABLES), load_kernels(90)
