from runtime.embedded import CPP_SOURCE, CUDA_SOURCE


def load_kernels(capability):
    return CUDA_SOURCE + CPP_SOURCE
