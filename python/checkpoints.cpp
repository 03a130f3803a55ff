#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "burnish/checkpoint.h"
#include "burnish/model.h"
#include "parts.h"

namespace burnish::python {
namespace {

std::vector<std::pair<std::string, Shape>> names_and_shapes(const std::string& path) {
  std::vector<std::pair<std::string, Shape>> listed;
  for (const VariableInfo& variable : list_variables(path)) listed.emplace_back(variable.name, variable.shape);
  return listed;
}

std::map<std::string, std::string> sources_by_target(const WarmStart& report) {
  std::map<std::string, std::string> sources;
  for (const auto& [from, to] : report.loaded) sources[to] = from;
  return sources;
}

}  // namespace

void bind_checkpoints(nb::module_& module) {
  nb::class_<Assignment>(module, "Assignment")
      .def(nb::init<std::string, std::string, Axes>())
      .def_rw("to", &Assignment::to)
      .def_static("parse", Assignment::parse);
  nb::class_<WarmStart>(module, "WarmStart")
      .def_ro("source", &WarmStart::source)
      .def_prop_ro("loaded", sources_by_target)
      .def_ro("not_loaded", &WarmStart::not_loaded)
      .def_ro("unused", &WarmStart::unused)
      .def_ro("warnings", &WarmStart::warnings);
  module.def("list_variables", names_and_shapes, WithoutGil());
  module.def("load_variable", load_variable, WithoutGil());
  module.def("load_variables", load_variables, WithoutGil());
  module.def("save_variables", save_variables, WithoutGil());
  module.def(
      "init_from_checkpoint",
      [](Model& model, const std::string& path, const AssignmentMap& map) {
        return init_from_checkpoint(model, path, map);
      },
      WithoutGil());
}

}  // namespace burnish::python
