#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "burnish/detail/options.h"
#include "burnish/trainer.h"
#include "parts.h"

namespace burnish::python {
namespace {

namespace rows = detail::options;

/// The options of one call, which Python sets by the rows that the command line has.
struct CallOptions {
  CallOptions(const std::string& call, const ExecutionOptions& execution) : loading{execution} {
    const rows::Options own =
        call == "train"
            ? rows::joined({rows::for_training(training), rows::for_augmenting(reading), rows::for_loading(loading)})
        : call == "trainer"  ? rows::joined({rows::for_stepping(training.options), rows::for_augmenting(reading)})
        : call == "quantize" ? rows::for_quantizing(quantizing)
        : call == "evaluate" ? rows::for_evaluating(feeding)
                             : rows::for_predicting(feeding);
    known = call == "generate" ? rows::for_generating(generating) : rows::joined({own, rows::for_reading(reading)});
  }
  CallOptions(const CallOptions&) = delete;
  CallOptions& operator=(const CallOptions&) = delete;

  rows::Loading loading;
  rows::Training training;
  DatasetOptions reading;
  DataOptions feeding;
  GenerateOptions generating;
  QuantizeOptions quantizing;
  rows::Options known;
};

void bind_options(nb::module_& module) {
  nb::class_<rows::Given>(module, "Given")
      .def(nb::init<std::string, rows::Words>())
      .def_ro("name", &rows::Given::name)
      .def_ro("place", &rows::Given::place)
      .def_ro("section", &rows::Given::section);
  module.def("read_config", rows::read_config);
  nb::class_<CallOptions>(module, "Options")
      .def(nb::init<std::string, ExecutionOptions>())
      .def("are_flags",
           [](const CallOptions& options) {
             std::map<std::string, bool> flags;
             for (const rows::Option& row : options.known) flags[row.name] = row.value_name.empty();
             return flags;
           })
      .def("set", [](CallOptions& options, const std::vector<rows::Given>& given) { rows::set(options.known, given); })
      .def("set_map", [](CallOptions& options, const AssignmentMap& map) { options.training.options.map = map; })
      .def("send_notes",
           [](CallOptions& options, const Notes& notes) {
             options.generating.on_note = options.quantizing.on_note = options.feeding.on_note =
                 options.training.options.on_note = notes;
           })
      .def("send_steps", [](CallOptions& options,
                            const std::function<bool(StepReport)>& take) { options.training.options.on_step = take; })
      .def("send_plan",
           [](CallOptions& options, const std::function<void(int64_t)>& take_steps) {
             options.training.options.on_start = [take_steps](const TrainPlan& plan) { take_steps(plan.steps); };
           })
      .def("send_validations",
           [](CallOptions& options, const std::function<void(Score)>& take) {
             options.training.options.on_validation = [take](const ValidationReport& report) { take(report.score); };
           })
      .def_prop_ro("execution", [](const CallOptions& options) { return options.loading.execution; })
      .def_prop_ro("adapter", [](const CallOptions& options) { return options.loading.adapter; })
      .def_prop_ro("epochs", [](const CallOptions& options) { return options.training.options.epochs; })
      .def(
          "load",
          [](const CallOptions& options, const std::string& path) { return Dataset::load(path, options.reading); },
          WithoutGil())
      .def("arrow_table",
           [](const CallOptions& options, const nb::capsule& stream) {
             return Dataset::from_arrow(*static_cast<ArrowArrayStream*>(stream.data("arrow_array_stream")),
                                        options.reading);
           })
      .def("dataset", [](const CallOptions& options, const TensorMap& arrays, const TextMap& texts) {
        return Dataset::of(arrays, texts, options.reading);
      });
}

void bind_results(nb::module_& module) {
  nb::class_<ClassScore>(module, "ClassScore")
      .def_ro("name", &ClassScore::name)
      .def_ro("samples", &ClassScore::samples)
      .def_ro("precision", &ClassScore::precision)
      .def_ro("recall", &ClassScore::recall)
      .def_ro("f1", &ClassScore::f1)
      .def_ro("metrics", &ClassScore::metrics);
  nb::class_<Score>(module, "Score")
      .def_ro("loss", &Score::loss)
      .def_ro("accuracy", &Score::accuracy)
      .def_ro("samples", &Score::samples)
      .def_ro("task", &Score::task)
      .def_ro("metrics", &Score::metrics)
      .def_ro("main_metric", &Score::main_metric)
      .def_ro("baseline", &Score::baseline)
      .def_ro("classes", &Score::classes);
  nb::class_<StepReport>(module, "StepReport")
      .def_ro("step", &StepReport::step)
      .def_ro("loss", &StepReport::loss)
      .def_ro("seconds", &StepReport::seconds)
      .def_ro("epoch", &StepReport::epoch)
      .def_ro("samples", &StepReport::samples)
      .def_ro("lr", &StepReport::learning_rate);
  nb::class_<Generated>(module, "Generated")
      .def_ro("text", &Generated::text)
      .def_ro("tokens", &Generated::tokens)
      .def_ro("is_complete", &Generated::is_complete);
  nb::class_<TrainResult>(module, "TrainResult")
      .def_ro("stopped", &TrainResult::stopped)
      .def_ro("before", &TrainResult::before)
      .def_ro("after", &TrainResult::after)
      .def_ro("best_epoch", &TrainResult::best_epoch);
}

void bind_quantizing(nb::module_& module) {
  nb::class_<QuantizeFigures>(module, "QuantizeFigures")
      .def_ro("weight_bytes", &QuantizeFigures::weight_bytes)
      .def_ro("score", &QuantizeFigures::score)
      .def_ro("seconds", &QuantizeFigures::seconds);
  module.def(
      "quantize",
      [](const Model& model, const Dataset* data, const CallOptions& options) {
        Quantized made =
            data != nullptr ? quantize(model, *data, options.quantizing) : quantize(model, options.quantizing);
        return std::tuple(std::move(made.model), made.result.before, made.result.after);
      },
      nb::arg(), nb::arg().none(), nb::arg(), WithoutGil());
}

template <class Data>
TrainResult train(Model& model, const Data& data, const Dataset* validation, const CallOptions& options) {
  const TrainOptions training = options.training.resolved();
  return validation != nullptr ? model.train(data, *validation, training) : model.train(data, training);
}

std::string answers_as_json(const Model& model, const Dataset& data, const CallOptions& options) {
  std::string list;
  model.answers(data, options.feeding,
                [&](const Answer& answer) { list += (list.empty() ? "" : ",") + answer.json(); });
  return "[" + list + "]";
}

using Prompt = std::variant<std::string, std::vector<std::pair<std::string, std::string>>>;

Generated generate(const Model& model, const Prompt& prompt, const std::function<bool(const std::string&)>& on_text,
                   const CallOptions& options) {
  GenerateOptions generating = options.generating;
  generating.on_text = on_text;
  if (const auto* text = std::get_if<std::string>(&prompt)) return model.generate(*text, generating);
  std::vector<Message> messages;
  for (const auto& [role, content] : std::get<1>(prompt)) messages.push_back({role, content});
  return model.generate(messages, generating);
}

}  // namespace

void bind_training(nb::module_& module) {
  const nb::class_<Dataset> dataset(module, "Dataset");
  bind_options(module);
  bind_results(module);
  bind_quantizing(module);
  module.def("train", train<Dataset>, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), WithoutGil());
  module.def("train", train<Batches>, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), WithoutGil());
  module.def(
      "evaluate",
      [](const Model& model, const Dataset& data, const CallOptions& options) {
        return model.evaluate(data, options.feeding);
      },
      WithoutGil());
  module.def("predict", answers_as_json, WithoutGil());
  module.def("generate", generate, WithoutGil());
  module.def(
      "trainer", [](const Model& model, const CallOptions& options) { return model.trainer(options.training.options); },
      WithoutGil());
  nb::class_<Trainer>(module, "Trainer")
      .def("step", nb::overload_cast<const Dataset&>(&Trainer::step), WithoutGil())
      .def("snapshot", &Trainer::snapshot, WithoutGil())
      .def("save_state", &Trainer::save_state, WithoutGil())
      .def("load_state", &Trainer::load_state, WithoutGil())
      .def("steps", &Trainer::steps, WithoutGil());
}

}  // namespace burnish::python
