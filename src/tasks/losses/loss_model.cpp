#include "tasks/losses/loss_model.h"

#include <algorithm>
#include <array>

#include "core/errors.h"
#include "graph/builder.h"
#include "model/trace.h"

namespace burnish::tasks {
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

void require_row_of_losses(const ir::Value& losses, const ir::Value& prediction, std::string_view source) {
  if (!is_float(losses.dtype()) || (losses.size() != 1 && (losses.rank() == 0 || losses.dim(0) != prediction.dim(0)))) {
    reject("{} gives {} for a batch of {}; it must give one floating-point number, or a row of them for each sample",
           source, to_string(losses.type()), prediction.dim(0));
  }
}

OwnLoss loss_from_model(const std::string& path) {
  const model::Network network = model::Network::load(path, {});
  const std::vector<importer::Port>& ports = network.file().inputs();
  if (ports.size() != 2) {
    reject("{}: it has {} inputs; a loss model takes two, the prediction and then the target", path, ports.size());
  }
  const size_t target_place = names_a_target(ports[0].name) && !names_a_target(ports[1].name) ? 0 : 1;
  return [network, target_place, path](const ir::Value& prediction, const ir::Value& target, ir::Reader& reader) {
    ir::Values inputs(2);
    inputs[target_place] = fitted(target, network.file().inputs()[target_place], prediction, path);
    inputs[1 - target_place] = fitted(prediction, network.file().inputs()[1 - target_place], target, path);
    const ir::Value losses = model::Trace(network, reader).tensors({network.file().prediction()}, inputs)[0];
    require_row_of_losses(losses, prediction, path);
    return losses;
  };
}

}  // namespace burnish::tasks
