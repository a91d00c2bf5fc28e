from runtime.dispatch import describe
from runtime.embedded import TARGET_GPU
from task import input_t


def custom_kernel(data: input_t):
    return TARGET_GPU, *describe()
