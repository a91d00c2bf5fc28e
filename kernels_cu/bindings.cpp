// The Python module. Its structures take tensors, which the caller must keep alive.
#include <pybind11/pybind11.h>

#include "api.h"

namespace {

using Tensor = pybind11::handle;

Buffer buffer(Tensor tensor) {
  return {tensor.attr("data_ptr")().cast<Address>(), tensor.attr("nbytes").cast<int64_t>()};
}

Matrices matrices(Tensor input, Tensor output, Address queue) {
  return {input.attr("get_device")().cast<int>(), queue, buffer(input), buffer(output)};
}

Workspace workspace(Tensor tiles, Tensor tickets, Tensor stamps) {
  return {buffer(tiles), buffer(tickets), buffer(stamps)};
}

Saved saved(Tensor halves, Tensor unscale) {
  const auto size = halves.attr("size");
  return {buffer(halves), buffer(unscale), size(-2).cast<int>(), size(-1).cast<int>()};
}

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  using namespace pybind11;
  using namespace pybind11::literals;
  const module_local local;  // So that two builds of this file can live in one process.
  class_<Matrices>(module, "Matrices", local)
      .def(init(&matrices), "input"_a, "output"_a, "queue"_a);
  class_<Panel>(module, "Panel", local)
      .def(init<int, int, int, int, int, int, bool, bool, bool, double>(), "batch"_a, "n"_a,
           "first"_a, "width"_a, "group"_a, "band"_a = 1 << 30, "fast"_a = false,
           "resume"_a = false, "folded"_a = false, "tolerance"_a = 0)
      .def_property_readonly("tile_bytes", &Panel::tile_bytes)
      .def_property_readonly("stamp_bytes", &Panel::stamp_bytes);
  class_<Workspace>(module, "Workspace", local)
      .def(init(&workspace), "tiles"_a, "tickets"_a, "stamps"_a);
  class_<Saved>(module, "Saved", local).def(init(&saved), "halves"_a, "unscale"_a);

  module.attr("TICKET_BYTES") = ticket_bytes();
  module.def("check_device", check_device, "device"_a);
  module.def("factor_resident", factor_resident);
  module.def("factor_panel", factor_panel, "matrices"_a, "panel"_a, "workspace"_a,
             "saved"_a = Saved{});
}
