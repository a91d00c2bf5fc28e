// The leaderboard's Python module.
#include "potrf/tile/bindings.h"
#include "api.h"

namespace {

void define(Module module) {
  define_tile_kernel(module);
  module.constant("LARGEST_RESIDENT", largest_resident());
  module.function<factor_resident>("factor_resident");
  module.function<factor_lookahead>("factor_lookahead");
}

}  // namespace
