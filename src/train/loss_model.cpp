#include "train/loss_model.h"

#include <algorithm>
#include <array>

#include "core/errors.h"
#include "graph/builder.h"
#include "train/network.h"

namespace burnish::train {
namespace {

bool names_a_target(const std::string& name) {
  constexpr std::array<std::string_view, 3> kWords{"target", "label", "true"};
  return std::ranges::any_of(kWords, [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

// Labels of [N] beside predictions of [N,1] would broadcast to [N,N].
ir::Value fitted(const ir::Value& value, const importer::Port& port, const ir::Value& other, const std::string& path) {
  const int64_t rank = port.shape ? std::ssize(*port.shape) : value.rank();
  const ir::Value shaped = rank != value.rank() && rank == other.rank() && value.size() == other.size()
                               ? ir::reshape(value, other.shape())
                               : value;
  if (shaped.rank() != rank) {
    reject("{}: its input '{}' has {} axes, but is given {}; export it for that shape", path, port.name, rank,
           to_string(value.shape()));
  }
  return ir::convert(shaped, port.dtype);
}

}  // namespace

OwnLoss loss_from_model(const std::string& path) {
  auto [file, weights] = importer::ModelFile::load(path);
  const std::vector<importer::Port>& ports = file->inputs();
  if (ports.size() != 2) {
    reject("{}: it has {} inputs; a loss model takes two, the prediction and then the target", path, ports.size());
  }
  const size_t target_place = names_a_target(ports[0].name) && !names_a_target(ports[1].name) ? 0 : 1;
  return [network = Network{file, std::move(weights)}, target_place, path](
             const ir::Value& prediction, const ir::Value& target, ir::Reader& reader) {
    ir::Values inputs(2);
    inputs[target_place] = fitted(target, network.file->inputs()[target_place], prediction, path);
    inputs[1 - target_place] = fitted(prediction, network.file->inputs()[1 - target_place], target, path);
    return network.predict(inputs, reader);
  };
}

}  // namespace burnish::train
