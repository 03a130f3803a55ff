// What Model.train shares with `burnish train`: the reader of its files of options, and its report.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "cli/config_file.h"
#include "cli/report.h"
#include "parts.h"

namespace burnish::python {

namespace nb = nanobind;

void bind_command_parts(nb::module_& module) {
  nb::class_<cli::ConfigEntry>(module, "ConfigEntry")
      .def_ro("section", &cli::ConfigEntry::section)
      .def_ro("key", &cli::ConfigEntry::key)
      .def_ro("value", &cli::ConfigEntry::value)
      .def("refuse", &cli::ConfigEntry::refuse);
  module.def("read_config", [](const std::string& path) { return cli::read_config(path); });
  nb::class_<cli::Report>(module, "Report")
      .def(nb::init<std::string, std::string>())
      .def("listen", &cli::Report::listen, nb::keep_alive<2, 1>())
      .def("save", &cli::Report::save);
}

}  // namespace burnish::python
