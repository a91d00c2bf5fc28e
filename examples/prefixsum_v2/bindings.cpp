// The functions of launch.cu.j2 that Python may call.
#include <pybind11/pybind11.h>

#include <cstdint>

void launch_scan(uintptr_t values, uintptr_t sums, int64_t count, int ahead, uintptr_t state,
                 unsigned tiles, int threads, int rows);

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("launch_scan", launch_scan); }
