#include "tasks/job.h"

#include <algorithm>

#include "core/errors.h"

namespace burnish::tasks {
namespace {

std::optional<Recipe> recipe_that_holds(const model::Network& network, const TaskOptions& options) {
  std::optional<Recipe> recipe = recorded_recipe(network);
  if (recipe && options.wants_new_head()) return Recipe{.inputs = recipe->inputs};
  return recipe;
}

// The same table, with a few tokens in the place of each row's text. Every vocabulary has the ids 0 and 1.
data::Table with_stand_in_tokens(data::Table table, const importer::ModelFile& file) {
  constexpr int64_t kRows = 16, kTokens = 4;
  const auto is_other_input = [&](const importer::Port& port) {
    return feed::role_of(port, file) == feed::TokenRole::None && table.find(port.name) != nullptr;
  };
  const auto other = std::ranges::find_if(file.inputs(), is_other_input);
  const int64_t rows = other == file.inputs().end() ? kRows : table.find(other->name)->rows();
  const int64_t length = feed::fixed_length(file) > 0 ? std::min(feed::fixed_length(file), kTokens) : kTokens;
  const auto bits_of_row = [length](int64_t row) {
    std::vector<std::string> ids;
    ids.reserve(length);
    for (int64_t i = 0; i < length; ++i) ids.emplace_back((((row + 1) >> i) & 1) != 0 ? "1" : "0");
    return ids;
  };
  const std::string& ids = feed::token_port(file)->name;
  std::erase_if(table.columns,
                [&](const data::Column& column) { return column.name == ids || column.as<data::Dense>() == nullptr; });
  table.columns.push_back({ids, table.source, data::Ragged{rows, data::Ragged::Item::Number, bits_of_row}});
  std::erase_if(table.columns, [](const data::Column& column) {
    return column.name == "attention_mask" || column.name == "token_type_ids";
  });
  table.plain_text = {};
  table.options.text_columns.clear();
  table.options.max_length = 0;
  return table;
}

}  // namespace

Job::Job(model::Network& network, const data::Table& table, TaskOptions task_options, Purpose purpose)
    : network(network),
      table(table),
      options(std::move(task_options)),
      purpose(purpose),
      recorded(recipe_that_holds(network, options)),
      recipe{.inputs = recorded ? recorded->inputs : feed::InputRecipe()},
      reads_text(feed::reads_text(feed::Request::of(network), table, recipe.inputs)),
      targets(feed::find_targets(network.file(), table, options.target,
                                 recorded ? recorded->targets : std::vector<std::string>(), recipe.inputs,
                                 reads_text)) {
  if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1))
    reject("label smoothing must be from 0 to 1, not {}", options.label_smoothing);
  recipe.inputs.learns_features = purpose == Purpose::Train && !table.is_batch;
  network.file().require_supported();
  if (network.file().outputs().empty()) reject("{}: the model has no outputs", network.file().name());
  network_changed();
}

void Job::network_changed() {
  output_ = {};
  const auto names_output = [&](const data::Column* column) {
    const importer::Port* port = network.file().output_named(column->name);
    return port != nullptr && is_float(port->dtype);
  };
  recipe.outputs.clear();
  if (!options.loss_at.empty()) {
    recipe.outputs = {options.loss_at};
  } else if (!targets.columns.empty() && std::ranges::all_of(targets.columns, names_output)) {
    for (const data::Column* column : targets.columns) recipe.outputs.push_back(column->name);
  } else {
    recipe.outputs =
        recorded && !recorded->outputs.empty() ? recorded->outputs : std::vector{network.file().prediction()};
  }
}

void Job::choose_output(const std::string& name) {
  recipe.outputs = {name};
  output_ = {};
}

void Job::require_target() const {
  if (!targets.columns.empty() || purpose == Purpose::Predict) return;
  if (table.columns.size() == 1 && table.columns[0].as<data::Images>() != nullptr)
    reject("{}: its images have no labels; put each class's images in a folder of its name", table.source);
  reject(
      "{}: there is no target among its arrays ({}); name one label, labels, target or y, or say which it is with "
      "--target",
      table.source, table.contents());
}

data::Setting Job::config() const {
  if (recorded) return {};
  return data::settings_beside(model_path(), "config.json");
}

const feed::Loader& Job::examples() {
  if (examples_) return *examples_;
  feed::Request request = feed::Request::of(network);
  feed::InputRecipe inputs = recipe.inputs;
  const importer::Port* ids = feed::token_port(network.file());
  const data::Column* lists = ids != nullptr ? table.find(ids->name) : nullptr;
  if (reads_text || (lists != nullptr && lists->as<data::Ragged>() != nullptr)) {
    inputs.padding = feed::Padding::Right;
    return examples_.emplace(feed::load_inputs(with_stand_in_tokens(table, network.file()), request, inputs).loader);
  }
  request.targets = targets.columns;
  examples_ = feed::load_inputs(table, request, inputs).loader;
  // Learning these takes a pass over the table.
  recipe.inputs.features = inputs.features;
  for (const auto& [input, features] : inputs.features) recipe.inputs.columns[input] = inputs.columns.at(input);
  return *examples_;
}

// From all over the data, since neighbours are often alike.
Arrays Job::example(int64_t samples) {
  std::vector<int64_t> chosen(samples);
  for (int64_t i = 0; i < samples; ++i) chosen[i] = i * examples().size() / samples;
  feed::Batch batch;
  examples().collate(chosen, {}, batch);
  return batch.inputs;
}

int64_t Job::example_samples() {
  constexpr int64_t kFew = 3;
  const int64_t fixed = network.fixed_batch();
  return fixed > 0 ? fixed : std::min({kFew, examples().size(), options.batch_size > 0 ? options.batch_size : kFew});
}

const ir::Value& Job::output() {
  if (output_) return output_;
  const auto body = [&](model::Trace& model, const ir::Values& inputs) {
    return ir::Values{output_of(model, recipe.outputs, inputs)};
  };
  const int64_t samples = example_samples();
  const ir::Value found = model::sketch(network, body, example(samples)).results[0];
  if (!is_float(found.dtype()) || found.rank() == 0 || found.dim(0) != samples) {
    reject("{}: for {} samples its {}, '{}', is {}; a loss needs a row of floating-point numbers for each",
           network.file().name(), samples, options.loss_at.empty() ? "first output" : "tensor", recipe.outputs[0],
           to_string(found.type()));
  }
  return output_ = found;
}

Array Job::compute_output() {
  const model::Session session(network);
  const auto body = [&](model::Trace& model, const ir::Values& inputs) {
    return ir::Values{output_of(model, recipe.outputs, inputs)};
  };
  Arrays results;
  session.run(session.compile(body), example(example_samples()), results);
  return results[0];
}

std::string Job::output_shape() {
  const Shape& shape = output().shape();
  std::string text = "[N";
  for (size_t axis = 1; axis < shape.size(); ++axis)
    text += reads_text && shape.size() == 3 && axis == 1 ? ",tokens" : fmt::format(",{}", shape[axis]);
  return text + "]";
}

std::string Job::recorded_setting(std::string_view task, const std::string& name) const {
  return recorded && recorded->task == task && recorded->settings.contains(name) ? recorded->settings.at(name) : "";
}

}  // namespace burnish::tasks
