// burnish._core: the C++ API, and the options by name. The package's Python files give it its public form.
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "burnish/detail/front_ends.h"
#include "burnish/hub.h"
#include "burnish/model.h"
#include "burnish/version.h"
#include "parts.h"
#include "tensors.h"

namespace burnish::python {
namespace {

// Names in a message come from a file, and need not be UTF-8.
void raise(PyObject* type, const Error& error) {
  const std::string text = error.what();
  const nb::object message = nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
  PyErr_SetObject(type, message.ptr());
}

void bind_errors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    const auto type = [](const char* name) { return nb::object(nb::module_::import_("burnish._errors").attr(name)); };
    try {
      std::rethrow_exception(thrown);
    } catch (const InputError& error) {
      raise(type("InputError").ptr(), error);
    } catch (const Error& error) {
      raise(type("Error").ptr(), error);
    }
  });
}

template <class Named>
std::vector<std::string> names_of(const std::vector<Named>& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const Named& item : items) names.push_back(item.name);
  return names;
}

Model load_path(const std::string& path, const ExecutionOptions& options) { return Model::load(path, options); }

std::string fetch(const std::string& name, const Notes& on_note,
                  const std::function<void(std::string, int64_t, int64_t)>& on_progress) {
  return fetch_model(name,
                     {on_note, [&](const DownloadProgress& now) { on_progress(now.file, now.bytes, now.total); }});
}

Model load_bytes(const nb::bytes& bytes, const ExecutionOptions& options) {
  const std::span contents(static_cast<const std::byte*>(bytes.data()), bytes.size());
  const nb::gil_scoped_release release;
  return Model::load(contents, options);
}

void bind_model(nb::module_& module) {
  module.def("fetch", fetch, WithoutGil());
  nb::class_<ExecutionOptions>(module, "ExecutionOptions")
      .def(nb::init<int, std::string, std::string>())
      .def_ro("threads", &ExecutionOptions::threads)
      .def_ro("device", &ExecutionOptions::device)
      .def_ro("precision", &ExecutionOptions::precision)
      .def("is_precision_used", is_precision_used);
  nb::class_<Model>(module, "Model")
      .def("set_execution", detail::set_execution, WithoutGil())
      .def_static("load_path", load_path, WithoutGil())
      .def_static("load_bytes", load_bytes)
      .def("input_names", [](const Model& model) { return names_of(model.info().inputs); })
      .def("output_names", [](const Model& model) { return names_of(model.info().outputs); })
      .def("trainable_names",
           [](const Model& model) {
             std::vector<ModelInfo::Weight> weights = model.info().weights;
             std::erase_if(weights, [](const ModelInfo::Weight& weight) { return !weight.trains; });
             return names_of(weights);
           })
      .def("weights", &Model::weights, WithoutGil())
      .def("run", &Model::run, WithoutGil())
      .def("run_on_common_arrays", run_on_common_arrays, nb::arg().none(), nb::arg(), nb::arg())
      .def("vjp", &Model::vjp, WithoutGil())
      .def("jvp", &Model::jvp, WithoutGil())
      .def("set_weights", &Model::set_weights, WithoutGil())
      .def("task", [](const Model& model) { return model.info().task; })
      .def("class_names", [](const Model& model) { return model.info().classes; })
      .def("save", &Model::save, WithoutGil())
      .def("save_adapter", &Model::save_adapter, WithoutGil())
      .def("load_adapter", &Model::load_adapter, WithoutGil());
}

}  // namespace
}  // namespace burnish::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param): the macro's signature
  module.attr("version") = burnish::version();
  module.def("cpu_fallbacks", burnish::cpu_fallbacks);
  burnish::python::bind_errors();
  burnish::python::bind_tensors(module);
  burnish::python::bind_model(module);
  burnish::python::bind_checkpoints(module);
  burnish::python::bind_training(module);
  burnish::python::bind_sparse(module);
}
