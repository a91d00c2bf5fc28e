// The Python module of the library's solves.
#include "../python_module.h"
#include "api.h"

namespace {

Engine engine_named(const std::string& name) {
  if (name == "tiny") return Engine::kTiny;
  if (name == "trsv") return Engine::kTrsv;
  if (name == "trsv by fours") return Engine::kTrsvByFours;
  if (name == "resident") return Engine::kResident;
  if (name == "dataflow") return Engine::kDataflow;
  throw std::invalid_argument("the solves have no engine named " + name);
}

// Also returns the bytes that each call needs for its counters.
std::tuple<std::shared_ptr<System>, int64_t> plan_system(
    const std::string& engine, const std::vector<int64_t>& batch, int n, int columns, bool upper,
    bool unit, const Strides& triangle, const Strides& sides, const Strides& solutions) {
  const auto system = std::make_shared<System>(
      System{engine_named(engine), batch, n, columns, upper, unit, triangle, sides, solutions});
  return {system, system->counter_bytes()};
}

template <auto Routine>
void solve(int device, Address queue, const std::shared_ptr<System>& system, Address counters,
           Address triangle, Address sides, Address solutions) {
  Routine(device, queue, *system, counters, triangle, sides, solutions);
}

void define(Module module) {
  module.function<check_device>("check_device");
  module.function<plan_system>("plan_system");
  module.function<solve<trsm>>("trsm");
  module.function<solve<potrs>>("potrs");
  module.function<solve<potri>>("potri");
  module.function<solve<potrf_backward>>("potrf_backward");
}

}  // namespace
