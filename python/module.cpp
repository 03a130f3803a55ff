// burnish._core: the C++ API as it is. The package's Python files give it its public form.
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "burnish/detail/front_ends.h"
#include "burnish/model.h"
#include "burnish/version.h"
#include "parts.h"
#include "tensors.h"

namespace burnish::python {
namespace {

namespace nb = nanobind;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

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

void bind_training(nb::module_& module) {
  nb::class_<DatasetOptions>(module, "DatasetOptions")
      .def(nb::init<>())
      .def_rw("_model", &DatasetOptions::model)
      .def_rw("tokenizer", &DatasetOptions::tokenizer)
      .def_rw("text_column", &DatasetOptions::text_columns)
      .def_rw("max_length", &DatasetOptions::max_length)
      .def_rw("image_size", &DatasetOptions::image_size)
      .def_rw("resize", &DatasetOptions::resize)
      .def_rw("mean", &DatasetOptions::mean)
      .def_rw("std", &DatasetOptions::std)
      .def_rw("augment", &DatasetOptions::augment);
  nb::class_<Dataset>(module, "Dataset")
      .def(nb::init<const TensorMap&, const DatasetOptions&>())
      .def_static("load", Dataset::load, WithoutGil());
  module.def("require_writable", detail::require_writable);
  nb::class_<Score>(module, "Score")
      .def_ro("loss", &Score::loss)
      .def_ro("accuracy", &Score::accuracy)
      .def_ro("samples", &Score::samples);
  nb::class_<StepReport>(module, "StepReport")
      .def_ro("step", &StepReport::step)
      .def_ro("loss", &StepReport::loss)
      .def_ro("seconds", &StepReport::seconds)
      .def_ro("epoch", &StepReport::epoch)
      .def_ro("samples", &StepReport::samples)
      .def_ro("lr", &StepReport::learning_rate);
  nb::class_<TrainPlan>(module, "TrainPlan").def_ro("steps_done", &TrainPlan::steps_done);
  nb::class_<TrainResult>(module, "TrainResult")
      .def_ro("stopped", &TrainResult::stopped)
      .def_ro("before", &TrainResult::before)
      .def_ro("after", &TrainResult::after)
      .def_ro("best_epoch", &TrainResult::best_epoch);
  nb::class_<TrainOptions>(module, "TrainOptions")
      .def(nb::init<>())
      .def_rw("target", &TrainOptions::target)
      .def_rw("loss", &TrainOptions::loss)
      .def_rw("optimizer", &TrainOptions::optimizer)
      .def_rw("lr", &TrainOptions::learning_rate)
      .def_rw("momentum", &TrainOptions::momentum)
      .def_rw("weight_decay", &TrainOptions::weight_decay)
      .def_rw("clip", &TrainOptions::clip)
      .def_rw("schedule", &TrainOptions::schedule)
      .def_rw("warmup", &TrainOptions::warmup)
      .def_rw("epochs", &TrainOptions::epochs)
      .def_rw("steps", &TrainOptions::steps)
      .def_rw("batch_size", &TrainOptions::batch_size)
      .def_rw("accumulate", &TrainOptions::accumulate)
      .def_rw("label_smoothing", &TrainOptions::label_smoothing)
      .def_rw("early_stopping", &TrainOptions::early_stopping)
      .def_rw("_validation_share", &TrainOptions::validation_share)
      .def_rw("seed", &TrainOptions::seed)
      .def_rw("shuffle", &TrainOptions::shuffle)
      .def_rw("train_only", &TrainOptions::train_only)
      .def_rw("freeze", &TrainOptions::freeze)
      .def_rw("loss_at", &TrainOptions::loss_at)
      .def_rw("loss_model", &TrainOptions::loss_model)
      .def_rw("class_weights", &TrainOptions::class_weights)
      .def_rw("classes", &TrainOptions::classes)
      .def_rw("lora", &TrainOptions::lora)
      .def_rw("tie", &TrainOptions::tie)
      .def_rw("batch_norm", &TrainOptions::batch_norm)
      .def_rw("checkpoint_dir", &TrainOptions::checkpoint_dir)
      .def_rw("checkpoint_every", &TrainOptions::checkpoint_every)
      .def_rw("checkpoint_keep", &TrainOptions::checkpoint_keep)
      .def_rw("resume", &TrainOptions::resume)
      .def_rw("_strategy", &TrainOptions::strategy)
      .def_rw("_on_note", &TrainOptions::on_note)
      .def_rw("_on_start", &TrainOptions::on_start)
      .def_rw("_on_step", &TrainOptions::on_step)
      .def_rw("_balance_classes", &TrainOptions::balance_classes);
}

template <class Named>
std::vector<std::string> names_of(const std::vector<Named>& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const Named& item : items) names.push_back(item.name);
  return names;
}

Model load_path(const std::string& path, const ExecutionOptions& options) { return Model::load(path, options); }

Model load_bytes(const nb::bytes& bytes, const ExecutionOptions& options) {
  const std::span contents(static_cast<const std::byte*>(bytes.data()), bytes.size());
  const nb::gil_scoped_release release;
  return Model::load(contents, options);
}

TrainResult train(Model& model, const Dataset& data, const Dataset* validation, const TrainOptions& options) {
  return validation != nullptr ? model.train(data, *validation, options) : model.train(data, options);
}

void bind_model(nb::module_& module) {
  nb::class_<ExecutionOptions>(module, "ExecutionOptions")
      .def(nb::init<int, std::string, std::string>())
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
      .def("vjp", &Model::vjp, WithoutGil())
      .def("jvp", &Model::jvp, WithoutGil())
      .def("train", train, nb::arg(), nb::arg().none(), nb::arg(), WithoutGil())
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
  burnish::python::bind_training(module);
  burnish::python::bind_model(module);
  burnish::python::bind_checkpoints(module);
  burnish::python::bind_command_parts(module);
  burnish::python::bind_sparse(module);
}
