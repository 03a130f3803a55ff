#include "tasks/pipeline.h"

#include <algorithm>

#include "core/errors.h"
#include "feed/padding.h"
#include "graph/graph.h"
#include "graph/random.h"
#include "model/batch_widening.h"
#include "model/ports.h"
#include "tasks/choice.h"

namespace burnish::tasks {
namespace {

// Advice is only given if it works: the other task must fit the model and the data as they were.
std::string task_that_suits(model::Network network, const data::Table& table, TaskOptions options, Purpose purpose,
                            std::string_view refused) {
  options.notes = nullptr;
  options.task.clear();
  try {
    Job job(network, table, options, purpose);
    const auto [kind, reason] = recognised_task(job);
    if (kind == nullptr || kind->name == refused) return {};
    Pipeline::fit(job, *kind);
    return fmt::format("; --task {} suits them, as {}", kind->name, reason);
  } catch (const InputError&) {
    return {};
  }
}

}  // namespace

Pipeline::Fitted Pipeline::fit(model::Network& network, const data::Table& table, const TaskOptions& options,
                               Purpose purpose) {
  const model::Network as_given = network;
  Job job(network, table, options, purpose);
  const TaskKind& kind = choose_task(job);
  try {
    return fit(job, kind);
  } catch (const InputError& error) {
    if (!options.loss.empty() || (options.task.empty() && !job.recorded)) throw;
    reject("{}{}", error.what(), task_that_suits(as_given, table, options, purpose, kind.name));
  }
}

Pipeline::Fitted Pipeline::fit(Job& job, const TaskKind& kind) {
  Pipeline pipeline;
  job.recipe.task = kind.name;
  pipeline.task_ = kind.make(job);
  pipeline.recipe_ = job.recipe;
  for (const data::Column* column : job.targets.columns) pipeline.recipe_.targets.push_back(column->name);
  if (job.targets.columns.empty() && job.recorded && job.purpose == Purpose::Predict)
    pipeline.recipe_.targets = job.recorded->targets;
  pipeline.target_option_ = job.options.target;
  pipeline.request_ = feed::Request::of(job.network);
  pipeline.examine(job);
  feed::InputRecipe inputs = pipeline.recipe_.inputs;
  feed::Loader loader = pipeline.load(model::Session(job.network), job.table, job.purpose, job.targets.columns, inputs,
                                      job.options.notes);
  pipeline.recipe_.inputs = std::move(inputs);
  return {std::move(pipeline), std::move(loader)};
}

model::Body Pipeline::body(Purpose purpose) const {
  return [this, purpose](model::Trace& model, const ir::Values& inputs) {
    return values_in(forward(model, inputs, purpose));
  };
}

void Pipeline::examine(Job& job) {
  const int64_t fixed = job.network.fixed_batch();
  const int64_t wider = fixed == 7 ? 5 : 7;  // few lengths in a model are multiples of these
  if ((fixed > 1 || (fixed == 1 && job.purpose == Purpose::Train)) &&
      model::can_be_widened(job.network, body(Purpose::Score), job.example(wider))) {
    widen_from_ = fixed;
    request_.fixed_batch = 0;
    note(job.options.notes,
         fmt::format("the model's batch is fixed at {}, but it computes the same on other sizes, so it is fed those",
                     fixed));
  } else if (fixed > 0 && fixed < job.options.batch_size) {
    note(job.options.notes, fmt::format("the model's batch is fixed at {0}, so it is fed {0} at a time", fixed));
  }
  const int64_t samples = widen_from_ > 0 ? wider : job.example_samples();
  const model::Sketch sketch = model::sketch(job.network, body(job.purpose), job.example(samples));
  // Inputs that a task makes for itself, beyond the file's or in their place, have their samples first.
  Axes axes = model::sample_axes(job.network.file());
  axes.resize(sketch.arguments.size(), 0);
  if (samples > 1) keeps_samples_apart_ = model::keeps_samples_apart(sketch, axes);
  const auto is_draw = [](const ir::NodePtr& node) { return node->as<ir::RandomUniform>() != nullptr; };
  draws_ = std::ranges::any_of(ir::topological_order(sketch.results), is_draw);
}

feed::Loader Pipeline::load(const model::Session& session, const data::Table& table, Purpose purpose,
                            const Notes& warnings) const {
  const Notes notes = [warnings](const std::string& text) {
    if (text.starts_with("warning: ")) note(warnings, text);
  };
  feed::InputRecipe inputs = recipe_.inputs;
  const bool is_text = feed::reads_text(request_, table, inputs);
  const feed::Targets targets =
      feed::find_targets(*request_.file, table, target_option_, recipe_.targets, inputs, is_text);
  return load(session, table, purpose,
              targets.are_named || !recipe_.targets.empty() ? targets.columns : feed::Columns(), inputs, notes);
}

feed::Loader Pipeline::load(const model::Session& session, const data::Table& table, Purpose purpose,
                            const feed::Columns& targets, feed::InputRecipe& inputs, const Notes& notes) const {
  feed::Request request = request_;
  request.targets = targets;
  request.notes = notes;
  request.session = &session;
  request.choose_padding = [&](const feed::TokenInputs& tokens, const feed::Sequence& example, feed::Batch others) {
    return feed::harmless_padding(session, body(Purpose::Score), tokens, example,
                                  std::max<int64_t>(request_.fixed_batch, 1), std::move(others));
  };
  feed::Loader loader = task_->load(table, purpose, std::move(request), inputs);
  loader.size();
  return loader;
}

NamedValues Pipeline::forward(model::Trace& model, const ir::Values& inputs, Purpose purpose) const {
  if (widen_from_ > 0) model.tracing.widen_from = widen_from_;
  model.tracing.is_inference = purpose != Purpose::Train;
  return task_->forward(model, inputs);
}

ir::Values values_in(const NamedValues& named) {
  ir::Values values;
  for (const auto& [name, value] : named) values.push_back(value);
  return values;
}

NamedValues named(const std::vector<std::string>& names, const ir::Values& values) {
  NamedValues result;
  for (size_t i = 0; i < names.size(); ++i) result[names[i]] = values[i];
  return result;
}

}  // namespace burnish::tasks
