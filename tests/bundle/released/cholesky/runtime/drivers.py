CUDA_DRIVERS = {"resident": None}
