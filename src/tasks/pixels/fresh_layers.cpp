#include "tasks/pixels/fresh_layers.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <set>

#include "core/errors.h"
#include "graph/builder.h"
#include "onnx/description.h"

namespace burnish::tasks {
namespace {

struct Convolution {
  std::string input, output;
  size_t weight;
  std::optional<size_t> bias;  // among the parameters
};

// Those that lead to the output, in order, and whose weights are their own.
std::vector<Convolution> convolutions_before(const model::Network& network, const std::string& output) {
  const importer::GraphDef& graph = network.file().graph();
  std::map<int, size_t> parameter_at;
  for (const importer::WeightBinding& binding : graph.weights)
    parameter_at[binding.name.slot] = network.graphs[0].weights[binding.weight].parameter;
  std::map<size_t, int> uses;
  for (const importer::NodeDef& node : graph.nodes) {
    for (const importer::Name& input : node.inputs) {
      if (!parameter_at.contains(input.slot)) continue;
      if (node.op == "Identity") parameter_at[node.outputs[0].slot] = parameter_at[input.slot];
      if (node.op != "Identity") ++uses[parameter_at[input.slot]];
    }
  }
  const auto own_parameter = [&](const importer::NodeDef& node, size_t input) -> std::optional<size_t> {
    if (input >= node.inputs.size() || !parameter_at.contains(node.inputs[input].slot)) return std::nullopt;
    const size_t position = parameter_at.at(node.inputs[input].slot);
    const bool is_own = uses.at(position) == 1 && network.parameters[position].value.dtype() == DType::Float32;
    return is_own ? std::optional(position) : std::nullopt;
  };
  std::set<std::string> needed{output};
  std::vector<Convolution> found;
  for (const importer::NodeDef& node : std::views::reverse(graph.nodes)) {
    if (std::ranges::none_of(node.outputs, [&](const importer::Name& name) { return needed.contains(name.text); }))
      continue;
    for (const importer::Name& input : node.inputs) needed.insert(input.text);
    if (const auto weight = node.op == "Conv" || node.op == "ConvTranspose" ? own_parameter(node, 1) : std::nullopt)
      found.push_back({node.inputs[0].text, node.outputs[0].text, *weight, own_parameter(node, 2)});
  }
  std::ranges::reverse(found);
  return found;
}

// For each channel, the mean, and the variance from pixel to pixel.
void add_moments(const ir::Value& tensor, ir::Values& moments) {
  const ir::Value rows = ir::reshape(ir::convert(tensor, DType::Float32), {tensor.dim(0), tensor.dim(1), -1});
  const ir::Value means = ir::mean(rows, {2}, true);
  moments.insert(moments.end(), {ir::mean(means, {0, 2}), ir::mean((rows - means) * (rows - means), {0, 2})});
}

double mean_of_all(const Array& array) {
  const std::vector<double> values = array.to_vector<double>();
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

// A layer that has no bias to centre it with, or only one pixel, is scaled by its whole size.
void standardize(const Convolution& layer, const Array& means, const Array& variances, model::Network& network) {
  const double variance = mean_of_all(variances);
  const bool centres = layer.bias && variance > 0;
  double square = variance;
  for (const double mean : centres ? std::vector<double>() : means.to_vector<double>())
    square += mean * mean / static_cast<double>(means.size());
  if (!std::isnormal(square)) return;
  const auto rescale = [&](size_t position, bool shifts) {
    Array& value = network.parameters[position].value;
    value = value.copy();
    for (int64_t i = 0; i < value.size(); ++i)
      value.data<float>()[i] =
          static_cast<float>((value.data<float>()[i] - (shifts ? means.get<double>(i) : 0)) / std::sqrt(square));
  };
  rescale(layer.weight, false);
  if (layer.bias) rescale(*layer.bias, centres);
}

}  // namespace

// The distributions are the uniform, the normal, and Keras's normal that is cut at two deviations.
Wear wear_of(const Array& weight) {
  constexpr int64_t kMostRead = 1 << 14;
  constexpr double kUniformPeak = 1.74, kCutPeak = 2.28, kCutKurtosis = 2.37, kNormalKurtosis = 3, kLongTails = 3.4;
  const int64_t read = std::min(weight.size(), kMostRead);
  double squares = 0, fourths = 0, largest = 0;
  for (int64_t i = 0; i < read; ++i) {
    const auto value = weight.get<double>(i * weight.size() / read);
    squares += value * value;
    fourths += value * value * value * value;
    largest = std::max(largest, std::abs(value));
  }
  if (!(squares > 0)) return Wear::Fresh;
  const auto count = static_cast<double>(read);
  const double kurtosis = fourths * count / (squares * squares), peak = largest / std::sqrt(squares / count);
  // Four standard errors of each.
  const double slack = 4 * std::sqrt(24 / count), peak_factor = 1 + 2.5 / std::sqrt(count);
  if (peak < kUniformPeak * peak_factor) return Wear::Fresh;
  if (std::abs(kurtosis - kNormalKurtosis) < slack ||
      (peak < kCutPeak * peak_factor && std::abs(kurtosis - kCutKurtosis) < slack / 3))
    return Wear::Unclear;
  return kurtosis > kLongTails ? Wear::Trained : Wear::Light;
}

// A model that keeps its last layer keeps its function too, unless that is a constant.
void standardize_fresh_layers(Job& job) {
  constexpr double kFaint = 0.03, kLost = 1e-6;
  model::Network& network = job.network;
  std::vector<Convolution> layers = convolutions_before(network, job.recipe.outputs[0]);
  if (job.purpose != Purpose::Train || layers.empty()) return;
  std::vector<std::string> watched{layers.back().input};
  layers.pop_back();
  std::erase_if(layers, [&](const Convolution& layer) {
    return wear_of(network.parameters[layer.weight].value) > Wear::Unclear;
  });
  if (layers.empty()) return;
  std::vector<size_t> positions;
  for (const Convolution& layer : layers) {
    watched.push_back(layer.output);
    positions.push_back(layer.weight);
    if (layer.bias) positions.push_back(*layer.bias);
  }
  const runtime::Function moments_of(
      [&](const ir::Values& arguments, ir::Reader& reader) {
        model::Trace model(network, reader, positions, ir::part(arguments, 1, arguments.size()));
        model.tracing.is_inference = true;
        ir::Values moments;
        for (const ir::Value& tensor : model.tensors(watched, {arguments[0]})) add_moments(tensor, moments);
        return moments;
      },
      network.target.unrounded());
  const Arrays inputs = job.example(job.example_samples());
  const auto measure = [&] {
    Arrays arguments = inputs;
    for (const size_t position : positions) arguments.push_back(network.parameters[position].value);
    return moments_of(arguments);
  };
  if (!(std::sqrt(mean_of_all(measure()[1])) < (network.head ? kFaint : kLost))) return;
  note(job.options.notes,
       fmt::format("{} layers look untrained, and the signal fades in them; they are rescaled on the "
                   "data first, as batch norms would",
                   layers.size()));
  for (size_t i = 0; i < layers.size(); ++i) {
    const Arrays moments = measure();
    standardize(layers[i], moments[2 * i + 2], moments[2 * i + 3], network);
  }
  job.network_changed();
}

}  // namespace burnish::tasks
