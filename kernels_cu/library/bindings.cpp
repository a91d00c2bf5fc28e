// The library's Python module. Torch's header stays here, out of nvcc's slower front end.
#include "../bindings.cpp"

#include <c10/cuda/CUDAStream.h>

#include "stream.h"

cudaStream_t current_stream(int device) { return c10::cuda::getCurrentCUDAStream(device); }
