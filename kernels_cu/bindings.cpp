// The Python module.
//
// The GPU waits while a call's code is fetched into a cold CPU, so a call does little. What
// outlives it is a bound structure, and its own three tensors are read directly.
#include <pybind11/pybind11.h>

#include <algorithm>

#include "api.h"

namespace {

namespace py = pybind11;
using Tensor = py::handle;

Buffer buffer(Tensor tensor) {
  static const py::handle data_ptr = PyUnicode_InternFromString("data_ptr");
  static const py::handle nbytes = PyUnicode_InternFromString("nbytes");
  return {tensor.attr(data_ptr)().cast<Address>(), tensor.attr(nbytes).cast<int64_t>()};
}

Counters counters(Tensor tickets, Tensor stamps) { return {buffer(tickets), buffer(stamps)}; }

Counters counters_in_one(Tensor both) {
  const auto [address, bytes] = buffer(both);
  const int64_t tickets = std::min(ticket_bytes(), bytes);
  return {{address, tickets}, {address + tickets, bytes - tickets}};
}

Saved saved(Tensor halves, Tensor unscale) {
  const auto size = halves.attr("size");
  return {buffer(halves), buffer(unscale), size(-2).cast<int>(), size(-1).cast<int>()};
}

void factor_tensors(int device, Address queue, const Panel& panel, const Counters& counters,
                    Tensor input, Tensor output, Tensor tiles, Tensor info, const Saved& saved) {
  const Tensors tensors = {buffer(input), buffer(output), buffer(tiles),
                           info.is_none() ? Buffer{} : buffer(info)};
  factor_panel(device, queue, panel, counters, tensors, saved);
}

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  using namespace py::literals;
  const py::module_local local;  // So that two builds of this file can live in one process.
  py::class_<Panel>(module, "Panel", local)
      .def(py::init<int, int, int, int, int, int, bool, bool, bool, double, bool>(), "batch"_a,
           "n"_a, "first"_a, "width"_a, "group"_a, "band"_a = 1 << 30, "fast"_a = false,
           "resume"_a = false, "folded"_a = false, "tolerance"_a = 0, "by_columns"_a = false)
      .def_property_readonly("tile_bytes", &Panel::tile_bytes)
      .def_property_readonly("stamp_bytes", &Panel::stamp_bytes);
  py::class_<Counters>(module, "Counters", local)
      .def(py::init(&counters_in_one), "both"_a, py::keep_alive<1, 2>())
      .def(py::init(&counters), "tickets"_a, "stamps"_a, py::keep_alive<1, 2>(),
           py::keep_alive<1, 3>());
  py::class_<Saved>(module, "Saved", local).def(py::init(&saved), "halves"_a, "unscale"_a);

  module.attr("TICKET_BYTES") = ticket_bytes();
  module.def("check_device", check_device, "device"_a);
#ifndef CHOLKIT_LIBRARY
  module.def("factor_resident", factor_resident);
#endif
  module.def("factor_panel", factor_tensors, "device"_a, "queue"_a, "panel"_a, "counters"_a,
             "input"_a, "output"_a, "tiles"_a, "info"_a = py::none(), "saved"_a = Saved{});
}
