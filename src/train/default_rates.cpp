#include "train/default_rates.h"

#include <algorithm>

#include "core/errors.h"

namespace burnish::train {
namespace {

constexpr double kUsualRate = 1e-3;  // PyTorch's
constexpr double kPairRate = 3e-4;
constexpr double kGentleRate = 3e-5;

bool is_matrix(const importer::WeightInfo& weight) {
  return std::ranges::count_if(weight.type.shape, [](int64_t length) { return length > 1; }) > 1;
}

// Adam moves every number by about the rate, whatever its gradient, and the effects add up over width and depth.
bool is_large(const importer::ModelFile& file, const Adaptation& adaptation) {
  constexpr int64_t kManyLayers = 10;
  constexpr int64_t kManyNumbers = 5'000'000;
  int64_t layers = 0;
  int64_t numbers = 0;
  for (const importer::WeightInfo& weight : file.weights()) {
    if (!is_matrix(weight) || adaptation.is_new(weight.name)) continue;
    ++layers;
    numbers += weight.type.size();
  }
  return layers >= kManyLayers || numbers >= kManyNumbers;
}

}  // namespace

Rates default_rates(const Network& network, const std::vector<size_t>& chosen, const Adaptation& adaptation,
                    const Optimizer& optimizer, const Notes& notes) {
  const std::vector<importer::WeightInfo>& weights = network.file->weights();
  const auto is_old = [&](size_t i) { return !adaptation.is_new(weights[i].name) && !weights[i].is_running_statistic; };
  if (optimizer.kind == Optimizer::Kind::Sgd || !is_large(*network.file, adaptation)) return {kUsualRate, kUsualRate};
  if (!adaptation.pairs().empty()) return {kPairRate, kUsualRate};
  if (std::ranges::none_of(chosen, is_old)) return {kUsualRate, kUsualRate};
  note(notes,
       fmt::format(
           "a model of this size is taken to be pretrained, so its learning rate is {:g}{}; from scratch, try {:g}",
           kGentleRate, adaptation.head() ? fmt::format(" ({:g} for the new layer)", kUsualRate) : "", kUsualRate));
  return {kGentleRate, kUsualRate};
}

}  // namespace burnish::train
