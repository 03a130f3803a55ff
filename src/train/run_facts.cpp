#include "train/run_facts.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "checkpoint/checksum.h"
#include "data/bytes.h"

namespace burnish::train {
namespace {

enum class Weight : uint8_t {
  Checksum,   // must be the same, and means nothing to a reader
  Required,   // must be the same
  Tolerable,  // may change
};

struct Meaning {
  std::string_view key, words;
  Weight weight;
};

using enum Weight;
constexpr auto kMeanings = std::to_array<Meaning>({
    {"model.operators", "the model's operators", Required},
    {"model.graph", "the model's graph", Checksum},
    {"model.fixed", "the values of the model's fixed weights", Checksum},
    {kInitialWeights, "the values that the model's weights started from", Checksum},
    {"data.rows", "the number of rows in the data", Required},
    {"data.inputs", "the data's inputs", Checksum},
    {"data.targets", "the data's targets", Checksum},
    {"validation.rows", "the number of rows in the validation data", Required},
    {"validation.inputs", "the validation data's inputs", Checksum},
    {"validation.targets", "the validation data's targets", Checksum},
    {"run.samples_per_step", "the number of samples in a step", Required},
    {"run.seed", "the seed", Required},
    {"run.order", "the order of the data", Required},
    {"run.loss", "the loss", Required},
    {"run.loss_at", "the tensor that the loss is taken of", Required},
    {"run.optimizer", "the optimizer", Required},
    {"run.lora", "the rank of LoRA", Required},
    {"run.tie", "tying", Required},
    {"run.early_stopping", "early stopping", Required},
    {"run.schedule", "the schedule", Tolerable},
    {"run.learning_rate", "the learning rate", Tolerable},
    {"run.momentum", "the momentum", Tolerable},
    {"run.weight_decay", "the weight decay", Tolerable},
    {"run.clip", "the clipping norm", Tolerable},
    {"run.class_weights", "the class weights", Tolerable},
    {"run.label_smoothing", "the label smoothing", Tolerable},
});

uint32_t extended(uint32_t crc, const Arrays& arrays) {
  for (const Array& array : arrays) {
    const Shape& shape = array.shape();
    crc = checkpoint::checksum({reinterpret_cast<const char*>(shape.data()), shape.size() * sizeof(int64_t)}, crc);
    crc = checkpoint::checksum(data::text_of(array), crc);
  }
  return crc;
}

std::string hexadecimal(uint64_t checksum) { return fmt::format("{:08x}", checksum); }

std::string operators_text(const importer::ModelFile& file) {
  std::vector<std::string> counts;
  for (const importer::OperatorCount& op : file.operators())
    counts.push_back(fmt::format("{} ({})", op.name, op.count));
  std::ranges::sort(counts);
  return fmt::format("{}", fmt::join(counts, ", "));
}

std::string schedule_text(const TrainOptions& options, int64_t steps) {
  std::string text =
      options.schedule == "constant" ? "constant" : fmt::format("{} to step {}", options.schedule, steps);
  return options.warmup == 0 ? text : fmt::format("{} after {} steps of warm-up", text, options.warmup);
}

// A row at a time, so that padding does not depend on the batch size.
void add_checksums(Examples& examples, const std::string& name, Facts& facts) {
  constexpr size_t kMostBytes = size_t{256} << 20;
  constexpr size_t kMostRows = size_t{1} << 17;
  const std::vector<int64_t>& rows = examples.rows();
  size_t row_bytes = 1;
  for (const Array& input : examples.gather(std::span(rows).first(1)).inputs) row_bytes += input.bytes();
  const size_t count = std::min({rows.size(), kMostRows, kMostBytes / row_bytes + 1});
  uint32_t inputs = 0;
  uint32_t targets = 0;
  for (size_t i = 0; i < count; ++i) {
    const Batch& batch = examples.gather(std::span(rows).subspan(i * rows.size() / count, 1));
    inputs = extended(inputs, batch.inputs);
    targets = extended(targets, batch.targets);
  }
  facts[name + ".inputs"] = hexadecimal(inputs);
  facts[name + ".targets"] = hexadecimal(targets);
}

}  // namespace

std::string checksum_text(const Arrays& arrays) { return hexadecimal(extended(0, arrays)); }

Facts facts_of(Task& task) {
  const Network& network = task.network();
  const TrainOptions& options = task.options();
  const TrainPlan& plan = task.plan();
  Arrays trained;
  Arrays fixed;
  for (size_t i = 0; i < network.weights.size(); ++i) {
    (std::ranges::binary_search(task.chosen(), i) ? trained : fixed).push_back(network.weights[i]);
  }
  return {{"model.operators", operators_text(*network.file)},
          {"model.graph", hexadecimal(network.file->graph_checksum())},
          {"model.fixed", checksum_text(fixed)},
          {kInitialWeights, checksum_text(trained)},
          {"data.rows", fmt::to_string(plan.samples)},
          {"validation.rows", fmt::to_string(task.validation() != nullptr ? task.validation()->rows().size() : 0)},
          {"run.samples_per_step", fmt::to_string(plan.samples_per_step)},
          {"run.seed", fmt::to_string(options.seed)},
          {"run.order", options.shuffle ? "shuffled" : "its own"},
          {"run.loss", plan.loss},
          {"run.loss_at", options.loss_at.empty() ? "the output" : options.loss_at},
          {"run.optimizer", options.optimizer + (options.momentum != 0 ? " with momentum" : "")},
          {"run.lora", fmt::to_string(options.lora)},
          {"run.tie", options.tie ? "on" : "off"},
          {"run.class_weights",
           options.balance_classes ? "balanced" : fmt::format("[{}]", fmt::join(options.class_weights, ","))},
          {"run.early_stopping", options.early_stopping > 0 ? "on" : "off"},
          {"run.schedule", schedule_text(options, plan.steps)},
          {"run.learning_rate", fmt::to_string(plan.learning_rate)},
          {"run.momentum", fmt::to_string(options.momentum)},
          {"run.weight_decay", fmt::to_string(options.weight_decay)},
          {"run.clip", fmt::to_string(options.clip)},
          {"run.label_smoothing", fmt::to_string(options.label_smoothing)}};
}

void add_data_checksums(Task& task, Facts& facts) {
  add_checksums(task.examples(), "data", facts);
  if (task.validation() != nullptr) add_checksums(*task.validation(), "validation", facts);
}

void require_same_run(Task& task, distributed::Group& processes) {
  const Facts facts = facts_of(task);
  for (const Meaning& meaning : kMeanings) {
    if (const auto fact = facts.find(std::string(meaning.key)); fact != facts.end())
      require_same(processes, fact->second, meaning.words);
  }
  const TrainOptions& options = task.options();
  require_same(processes,
               fmt::format("{} {} {} {} {}", task.plan().steps, options.batch_size, options.early_stopping,
                           options.checkpoint_dir.empty(), options.checkpoint_every),
               "the batch size, or when they validate, save or end");
}

Differences compare(const Facts& saved, const Facts& now) {
  Differences differences;
  for (const auto& [key, words, weight] : kMeanings) {
    const auto was = saved.find(std::string(key));
    const auto is = now.find(std::string(key));
    if (was == saved.end() || is == now.end() || was->second == is->second) continue;
    (weight == Tolerable ? differences.tolerable : differences.fatal)
        .push_back(weight == Checksum ? fmt::format("{}: not the same", words)
                                      : fmt::format("{}: was {}, is now {}", words, was->second, is->second));
  }
  return differences;
}

}  // namespace burnish::train
