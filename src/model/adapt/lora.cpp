#include "model/adapt/lora.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "core/errors.h"
#include "graph/builder.h"
#include "model/rounding.h"

namespace burnish::model {
namespace {

using importer::LoraFactors;

Array with_factors_folded(const Array& weight, const Array& down, const Array& up, const LoraFactors& layer,
                          int threads) {
  const auto fold = [&](const ir::Values& values, ir::Reader&) {
    const DType wide = weight.dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
    const auto matrix = [&](const ir::Value& x) { return ir::reshape(ir::convert(x, wide), {x.dim(0), -1}); };
    ir::Value change = weight.rank() > 2 ? ir::matmul(matrix(values[2]), matrix(values[1]))
                                         : ir::matmul(matrix(values[1]), matrix(values[2]));
    if (weight.rank() == 2 && layer.has_outputs_first) change = ir::matrix_transpose(change);
    return ir::Values{ir::convert(values[0], wide) + ir::reshape(change, weight.shape()) / layer.factor};
  };
  return rounded_to(runtime::Function(fold, {.threads = threads})({weight, down, up})[0], weight.dtype());
}

}  // namespace

void add_lora(Network& network, int64_t rank, uint64_t seed,
              const std::function<bool(const importer::WeightInfo&)>& wanted, const Notes& notes, double scale) {
  constexpr int64_t kLargestRank = 4096;
  if (rank < 1 || rank > kLargestRank) reject("the rank of LoRA must be from 1 to {}, not {}", kLargestRank, rank);
  Lora lora{.rank = rank};
  for (size_t number = 0; number < network.graphs.size(); ++number) {
    const Graph graph = network.graphs[number];
    lora.files_without.push_back(graph.file);
    const auto takes_factors = [&](const importer::WeightInfo& weight) {
      return !network.is_new(weight.name) && wanted(graph.in_store(weight));
    };
    const auto add_factors = [&](importer::Editor& editor) {
      for (LoraFactors layer : importer::add_lora_factors(editor, rank, seed + 1 + number, takes_factors, scale)) {
        if (layer.is_quantised && number > 0 && !network.twins.empty())
          reject(
              "LoRA stays beside its quantised weights, which the other decoders cannot follow; move those out of the "
              "folder");
        for (std::string* name : {&layer.weight, &layer.down, &layer.up}) name->insert(0, graph.prefix);
        lora.layers.push_back(std::move(layer));
      }
      if (lora.layers.empty() && number + 1 == network.graphs.size()) {
        reject(
            "no matrix product or ungrouped convolution with a stored weight is left to take LoRA; change the "
            "patterns, or train without it");
      }
    };
    network.edit(add_factors, number);
  }
  const auto quantised = std::ranges::count_if(lora.layers, &LoraFactors::is_quantised);
  note(notes,
       fmt::format(
           "LoRA of rank {} goes on {} of the layers, whose own weights stay frozen{}", rank, lora.layers.size(),
           quantised == 0 ? "" : fmt::format("; {} are quantised, and keep it beside them in the file", quantised)));
  network.lora = std::move(lora);
}

Array scaled_factor(const Array& up, double scale) {
  if (scale == 1) return up;
  const Array scaled = Array::uninitialized(up.type());
  for (int64_t i = 0; i < up.size(); ++i) scaled.set(i, up.get<double>(i) * scale);
  return scaled;
}

size_t bytes_to_fold(const Network& network) {
  size_t shared = 0, largest = 0;
  if (!network.lora) return 0;
  for (const LoraFactors& layer : network.lora->layers) {
    const Array& weight = network.parameters[network.position_of(layer.weight).value()].value;
    if (layer.is_quantised) continue;
    if (weight.storage().use_count() > 1) shared += weight.bytes();
    largest = std::max(largest, weight.bytes());
  }
  return std::max(shared, largest);
}

void fold_lora(Network& network) {
  if (!network.lora) return;
  const Lora lora = *std::exchange(network.lora, std::nullopt);
  std::unordered_map<std::string, Array> values;
  for (size_t number = 0; number < network.graphs.size(); ++number) {
    const Graph& graph = network.graphs[number];
    const Arrays weights = network.weights_of(number);
    for (size_t i = 0; i < weights.size(); ++i) values[graph.prefix + graph.file->weights()[i].name] = weights[i];
  }
  network.parameters.clear();  // so that each weight is freed as it is replaced
  std::unordered_map<std::string, const LoraFactors*> staying;
  for (const LoraFactors& layer : lora.layers) {
    values[layer.up] = scaled_factor(values.at(layer.up), layer.scale);
    if (layer.is_quantised) {
      staying[layer.weight] = &layer;
    } else {
      values[layer.weight] = with_factors_folded(values.at(layer.weight), values.at(layer.down), values.at(layer.up),
                                                 layer, network.target.threads);
    }
  }
  std::vector<importer::ModelFile::Loaded> plain;
  for (const auto& file : lora.files_without) {
    const std::string& prefix = network.graphs[plain.size()].prefix;
    plain.push_back({file});
    for (const importer::WeightInfo& weight : file->weights())
      plain.back().weights.push_back(values.at(prefix + weight.name));
  }
  network.restock(std::move(plain));
  for (size_t number = 0; number < network.graphs.size() && !staying.empty(); ++number) {
    const auto put_back = [&, prefix = network.graphs[number].prefix](importer::Editor& editor) {
      const auto stays = [&](const importer::WeightInfo& weight) { return staying.contains(prefix + weight.name); };
      for (const LoraFactors& added : importer::add_lora_factors(editor, lora.rank, 0, stays)) {
        editor.set_weight(added.down, values.at(staying.at(prefix + added.weight)->down));
        editor.set_weight(added.up, values.at(staying.at(prefix + added.weight)->up));
      }
    };
    network.edit(put_back, number);
  }
}

}  // namespace burnish::model
