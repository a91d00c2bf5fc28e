// The Python module of the library's tile kernel.
#include "../potrf/tile/bindings.h"

namespace {

void define(Module module) { define_tile_kernel(module); }

}  // namespace
