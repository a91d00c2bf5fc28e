// The Python module of the library's solves.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "api.h"

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  namespace py = pybind11;
  using namespace py::literals;
  const py::module_local local;  // So that two builds of this file can live in one process.
  py::enum_<Engine>(module, "Engine", local)
      .value("tiny", Engine::kTiny)
      .value("trsv", Engine::kTrsv)
      .value("resident", Engine::kResident)
      .value("dataflow", Engine::kDataflow);
  py::class_<System>(module, "System", local)
      .def(
          py::init<Engine, std::vector<int64_t>, int, int, bool, bool, Strides, Strides, Strides>(),
          "engine"_a, "batch"_a, "n"_a, "columns"_a, "upper"_a, "unit"_a, "triangle"_a, "sides"_a,
          "solutions"_a)
      .def_property_readonly("counter_bytes", &System::counter_bytes);
  module.def("check_device", check_device);
  module.def("trsm", trsm);
  module.def("potrs", potrs);
  module.def("potri", potri);
  module.def("potrf_backward", potrf_backward);
}
