#include "train/default_rates.h"

#include <algorithm>

#include "core/errors.h"

namespace burnish::train {
namespace {

constexpr double kUsualRate = 1e-3;  // PyTorch's
constexpr double kLoraRate = 3e-4;
constexpr double kGentleRate = 3e-5;

bool is_matrix(const importer::WeightInfo& weight) {
  return std::ranges::count_if(weight.type.shape, [](int64_t length) { return length > 1; }) > 1;
}

}  // namespace

// Adam moves every parameter by about the rate, whatever its gradient, and the effects add up over width and depth.
bool is_large(const model::Network& network) {
  constexpr int64_t kManyLayers = 10;
  constexpr int64_t kManyParameters = 5'000'000;
  int64_t layers = 0;
  int64_t parameters = 0;
  for (const importer::WeightInfo& weight : network.file().weights()) {
    if (!is_matrix(weight) || network.is_new(weight.name)) continue;
    ++layers;
    parameters += weight.type.size();
  }
  return layers >= kManyLayers || parameters >= kManyParameters;
}

Rates default_rates(const model::Network& network, const std::vector<size_t>& trainable, const Optimizer& optimizer,
                    const Notes& notes) {
  const auto is_old = [&](size_t position) {
    const importer::WeightInfo& weight = network.parameters[position].info;
    return !network.is_new(weight.name) && !weight.is_running_statistic;
  };
  if (optimizer.kind == Optimizer::Kind::Sgd || !is_large(network)) return {kUsualRate, kUsualRate};
  if (network.lora) return {kLoraRate, kUsualRate};
  if (std::ranges::none_of(trainable, is_old)) return {kUsualRate, kUsualRate};
  note(notes,
       fmt::format(
           "a model of this size is taken to be pretrained, so its learning rate is {:g}{}; from scratch, try {:g}",
           kGentleRate, network.head ? fmt::format(" ({:g} for the new layer)", kUsualRate) : "", kUsualRate));
  return {kGentleRate, kUsualRate};
}

}  // namespace burnish::train
