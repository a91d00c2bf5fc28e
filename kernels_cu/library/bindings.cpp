// The Python module of the library's own kernels.
#include <pybind11/pybind11.h>

#include "api.h"

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.attr("LARGEST_SMALL") = largest_small();
  module.def("check_device", check_device);
  module.def("factor_small", factor_small);
  module.def("transpose_factors", transpose_factors);
}
