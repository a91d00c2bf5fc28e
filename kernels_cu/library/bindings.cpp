// The Python module of the library's own kernels.
#include "../python_module.h"
#include "api.h"

namespace {

void define(Module module) {
  module.constant("LARGEST_SMALL", largest_small());
  module.function<check_device>("check_device");
  module.function<factor_small>("factor_small");
  module.function<transpose_factors>("transpose_factors");
  module.function<transpose_inputs>("transpose_inputs");
}

}  // namespace
