#include <cmath>
#include <map>

#include "api/c/boundary.h"
#include "api/c/handles.h"
#include "api/c/option_list.h"
#include "burnish/checkpoint.h"
#include "options/table.h"

using namespace burnish;
using c::given;

struct burnish_event {
  const char* kind = nullptr;
  std::map<std::string_view, double> numbers;
  std::map<std::string_view, std::string> texts;
};

namespace {

burnish_event event_of(const TrainPlan& plan, const Strategy& strategy) {
  return {"start",
          {{"steps", plan.steps},
           {"steps_done", plan.steps_done},
           {"epochs", plan.epochs},
           {"samples", plan.samples},
           {"lr", plan.learning_rate},
           {"rank", strategy.rank()}},
          {{"loss", plan.loss}}};
}

burnish_event event_of(const StepReport& report) {
  return {"step",
          {{"step", report.step},
           {"epoch", report.epoch},
           {"samples", report.samples},
           {"loss", report.loss},
           {"lr", report.learning_rate},
           {"seconds", report.seconds}}};
}

burnish_event event_of(const ValidationReport& report) {
  return {"validation",
          {{"step", report.step},
           {"epoch", report.epoch},
           {"samples", report.score.samples},
           {"loss", report.score.loss},
           {"accuracy", report.score.accuracy.value_or(NAN)}}};
}

void report_to(burnish_callback callback, void* context, TrainOptions& options) {
  const auto send = [=](const burnish_event& event) { return callback(event.kind, &event, context); };
  options.on_start = [send, strategy = options.strategy](const TrainPlan& plan) { send(event_of(plan, strategy)); };
  options.on_step = [send](const StepReport& report) { return send(event_of(report)) == 0; };
  options.on_validation = [send](const ValidationReport& report) { send(event_of(report)); };
  options.on_note = [send](const std::string& text) { send({"note", {}, {{"text", text}}}); };
}

options::Training training_from(const char* const* list) {
  options::Training training;
  const options::Option share = options::value("validate", "SHARE", training.options.validation_share, "");
  c::set_options(options::joined({{share}, options::for_training(training, loss_names())}), list);
  training.options.strategy = Strategy::named(training.strategy, training.devices);
  return training;
}

void warm_start(Model& model, const options::Training& training) {
  if (training.init_from.empty()) return;
  AssignmentMap entries;
  for (const std::string& text : training.map) entries.push_back(Assignment::parse(text));
  const WarmStart report = init_from_checkpoint(model, training.init_from, entries, training.options.strategy);
  if (!training.options.on_note) return;
  for (const std::string& warning : report.warnings) training.options.on_note("warning: " + warning);
  training.options.on_note(fmt::format("warm start from {}: {} loaded, {} not loaded", report.source,
                                       report.loaded.size(), report.not_loaded.size()));
}

template <class Fact>
const Fact& fact_named(const burnish_event& event, const std::map<std::string_view, Fact>& facts, std::string_view noun,
                       const char* name) {
  const auto found = facts.find(given(name, "name"));
  if (found == facts.end()) reject("a {} event has no {} named '{}'; see burnish/c_api.h", event.kind, noun, name);
  return found->second;
}

}  // namespace

int burnish_model_train(burnish_model* model, const burnish_data* data, const burnish_data* validation,
                        const char* const* options, burnish_callback callback, void* context) {
  return c::guarded([&] {
    Model& learner = given(model, "model")->model;
    const Dataset rows = given(data, "data")->dataset;
    options::Training training = training_from(options);
    if (callback != nullptr) report_to(callback, context, training.options);
    warm_start(learner, training);
    validation == nullptr ? learner.train(rows, training.options)
                          : learner.train(rows, validation->dataset, training.options);
  });
}

int burnish_event_number(const burnish_event* event, const char* name, double* number) {
  return c::guarded([&] {
    given(event, "event");
    *given(number, "number") = fact_named(*event, event->numbers, "number", name);
  });
}

int burnish_event_text(const burnish_event* event, const char* name, const char** text) {
  return c::guarded([&] {
    given(event, "event");
    *given(text, "text") = fact_named(*event, event->texts, "text", name).c_str();
  });
}
