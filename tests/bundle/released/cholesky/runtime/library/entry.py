from runtime.dispatch import describe
from task import input_t


def cholesky(data: input_t):
    return "library", *describe()


cholesky_ex = cholesky
