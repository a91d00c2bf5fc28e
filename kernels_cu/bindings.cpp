// The Python module.
#include <pybind11/pybind11.h>

#include "api.h"

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  using namespace pybind11::literals;
  // Local, so that two builds of this file can live in one process.
  pybind11::class_<Panel>(module, "Panel", pybind11::module_local())
      .def(pybind11::init<int, int, int, int, int, int, bool, bool, bool, double>(), "batch"_a,
           "n"_a, "first"_a, "width"_a, "group"_a, "band"_a = 1 << 30, "fast"_a = false,
           "resume"_a = false, "folded"_a = false, "tolerance"_a = 20);
  module.def("check_device", check_device);
  module.def("factor_resident", factor_resident);
  module.def("tile_bytes", tile_bytes);
  module.attr("TICKET_BYTES") = ticket_bytes();
  module.def("stamp_bytes", stamp_bytes);
  module.def("factor_panel", factor_panel);
}
