// The one thing that the library's launches ask of torch.
#pragma once
#include <cuda_runtime_api.h>

// The calling thread's current stream on a device.
cudaStream_t current_stream(int device);
