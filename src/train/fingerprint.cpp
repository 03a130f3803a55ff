#include "train/fingerprint.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "checkpoint/checksum.h"
#include "core/errors.h"
#include "data/bytes.h"

namespace burnish::train {
namespace {

uint32_t extended(uint32_t crc, std::span<const Array> arrays) {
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

// Version 1 compared evenly spaced samples, up to these limits, and of their targets the first.
size_t samples_in_version_1(const feed::Batch& one_sample, size_t samples) {
  constexpr size_t kMostBytes = size_t{256} << 20;
  constexpr size_t kMostSamples = size_t{1} << 17;
  size_t bytes = 1;
  for (const Array& input : one_sample.inputs) bytes += input.bytes();
  return std::min({samples, kMostSamples, kMostBytes / bytes + 1});
}

}  // namespace

std::string checksum_text(const Arrays& arrays) { return hexadecimal(extended(0, arrays)); }

void Fingerprint::add_model(const Setup& setup) {
  const model::Network& network = setup.network;
  Arrays trained;
  Arrays frozen;
  for (size_t number = 0; number < network.graphs.size(); ++number) {
    const model::Graph& graph = network.graphs[number];
    const Arrays weights = network.weights_of(number);
    for (size_t i = 0; i < weights.size(); ++i) {
      const size_t position = graph.weights[i].parameter;
      const bool is_own = network.parameters[position].info.name == graph.prefix + graph.file->weights()[i].name;
      (is_own && std::ranges::binary_search(setup.trainable, position) ? trained : frozen).push_back(weights[i]);
    }
  }
  entries["model.operators"] = {"the model's operators", operators_text(network.file())};
  entries["model.graph"] = {"the model's graph", hexadecimal(network.file().graph_checksum()), Rule::Checksum};
  entries["model.fixed"] = {"the values of the model's frozen weights", checksum_text(frozen), Rule::Checksum};
  entries[kInitialWeights] = {"the values that the model's weights started from", checksum_text(trained),
                              Rule::Checksum};
}

// A sample at a time, so that padding does not depend on the batch size.
void Fingerprint::add_data(const std::string& name, const feed::Loader& loader, feed::Samples samples, int version) {
  feed::Batch batch;
  loader.collate(samples.first(1), {}, batch);
  const size_t count = version == 1 ? samples_in_version_1(batch, samples.size()) : samples.size();
  uint32_t inputs = 0;
  uint32_t targets = 0;
  for (size_t i = 0; i < count; ++i) {
    loader.collate(samples.subspan(i * samples.size() / count, 1), {}, batch);
    inputs = extended(inputs, batch.inputs);
    targets = extended(targets, std::span(batch.targets).first(version == 1 ? 1 : batch.targets.size()));
  }
  const std::string whose = name == "data" ? "the data's" : "the validation data's";
  entries[name + ".inputs"] = {whose + " inputs", hexadecimal(inputs), Rule::Checksum};
  entries[name + ".targets"] = {whose + " targets", hexadecimal(targets), Rule::Checksum};
}

void Fingerprint::require_same_on(distributed::Group& processes) const {
  for (const auto& [key, entry] : entries) require_same(processes, entry.value, entry.words);
}

Fingerprint::Differences Fingerprint::compared_with(const std::map<std::string, std::string>& saved) const {
  Differences differences;
  const auto shown = [](const std::string& value) { return value.empty() ? "not set" : value; };
  for (const auto& [key, now] : entries) {
    const auto then = saved.find(key);
    if (then == saved.end() || then->second == now.value) continue;
    (now.rule == Rule::MayChange ? differences.tolerable : differences.fatal)
        .push_back(now.rule == Rule::Checksum
                       ? fmt::format("{}: not the same", now.words)
                       : fmt::format("{}: was {}, is now {}", now.words, shown(then->second), shown(now.value)));
  }
  return differences;
}

}  // namespace burnish::train
