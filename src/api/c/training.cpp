#include <cmath>
#include <map>

#include "api/c/boundary.h"
#include "api/c/handles.h"

using namespace burnish;
using c::given;

struct burnish_event {
  const char* kind = nullptr;
  std::map<std::string, double> numbers;
  std::map<std::string, std::string> texts;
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
          {{"loss", plan.loss}, {"task", plan.task}}};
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
  burnish_event event{"validation",
                      {{"step", report.step},
                       {"epoch", report.epoch},
                       {"samples", report.score.samples},
                       {"loss", report.score.loss},
                       {"accuracy", report.score.accuracy.value_or(NAN)}}};
  event.numbers.insert(report.score.metrics.begin(), report.score.metrics.end());
  return event;
}

void report_to(burnish_callback callback, void* context, TrainOptions& options) {
  const auto send = [=](const burnish_event& event) { return callback(event.kind, &event, context); };
  options.on_start = [send, strategy = options.strategy](const TrainPlan& plan) { send(event_of(plan, strategy)); };
  options.on_step = [send](const StepReport& report) { return send(event_of(report)) == 0; };
  options.on_validation = [send](const ValidationReport& report) { send(event_of(report)); };
  options.on_note = [send](const std::string& text) { send({"note", {}, {{"text", text}}}); };
}

template <class Data>
void train_on(burnish_model* model, const Data& data, const burnish_data* validation, const char* const* list,
              burnish_callback callback, void* context) {
  Model& trained = given(model, "model")->model;
  c::rows::Training training;
  c::set_options(c::rows::for_training(training), list);
  TrainOptions options = training.resolved();
  if (callback != nullptr) report_to(callback, context, options);
  validation == nullptr ? trained.train(data, options) : trained.train(data, validation->dataset, options);
}

template <class Fact>
const Fact& fact_named(const burnish_event& event, const std::map<std::string, Fact>& facts, std::string_view noun,
                       const char* name) {
  const auto found = facts.find(given(name, "name"));
  if (found == facts.end()) reject("a {} event has no {} named '{}'; see burnish/c_api.h", event.kind, noun, name);
  return found->second;
}

}  // namespace

int burnish_model_train(burnish_model* model, const burnish_data* data, const burnish_data* validation,
                        const char* const* options, burnish_callback callback, void* context) {
  return c::guarded(
      [&] { train_on(model, Dataset(given(data, "data")->dataset), validation, options, callback, context); });
}

int burnish_model_train_batches(burnish_model* model, burnish_batches next, const burnish_data* validation,
                                const char* const* options, burnish_callback callback, void* context) {
  return c::guarded([&] {
    const Batches batches = [next = given(next, "next"), context] {
      const burnish_data* batch = next(context);
      return batch == nullptr ? std::nullopt : std::optional(batch->dataset);
    };
    train_on(model, batches, validation, options, callback, context);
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
