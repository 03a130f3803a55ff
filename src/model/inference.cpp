#include "model/inference.h"

#include <algorithm>
#include <atomic>

#include "core/errors.h"
#include "graph/leaves.h"
#include "onnx/counted_tail.h"
#include "runtime/eager_reader.h"

namespace burnish::model {
namespace {

// A model in two stages. A tail with layers gets a plan for each count; any other is traced at each call.
class Stages {
 public:
  Stages(const Network& network, importer::CountedTail cut)
      : cut_(std::move(cut)), target_(network.target), head_(compiled(cut_.head)), tail_(compiled(cut_.tail)) {
    for (const Array& weight : network.weights_of()) weights_.push_back(ir::constant(weight));
  }

  Arrays run(Arrays arguments) const {
    std::ranges::move(head_(arguments), std::back_inserter(arguments));
    if (cut_.has_layers) return tail_(arguments);
    const ir::Values parameters = ir::parameters(types_of(arguments));
    runtime::EagerReader reader(parameters, arguments, target_);
    Arrays outputs = reader.read_all(cut_.trace(cut_.tail, parameters, weights_, reader));
    for (Array& output : outputs) output = output.copy();
    return outputs;
  }

  /// False once it is known that the model runs only as a whole, as when a sequence crosses the cut.
  mutable std::atomic<bool> is_usable = true;

 private:
  runtime::Function compiled(const importer::GraphDef& part) const {
    return runtime::Function(
        [this, &part](const ir::Values& x, ir::Reader& reader) { return cut_.trace(part, x, weights_, reader); },
        target_);
  }

  importer::CountedTail cut_;
  runtime::Target target_;
  ir::Values weights_;
  runtime::Function head_, tail_;
};

std::shared_ptr<const Stages> stages_of(const Session& session) {
  const Network& network = session.structure();
  if (!session.operands().empty() || network.target.device != "cpu") return nullptr;
  network.file().require_supported();
  auto cut = importer::CountedTail::of(network.file());
  return cut ? std::make_shared<const Stages>(network, std::move(*cut)) : nullptr;
}

}  // namespace

void infer(const Session& session, const Arrays& inputs, Arrays& outputs) {
  const auto stages = *session.cached<std::shared_ptr<const Stages>>("stages", [&] { return stages_of(session); });
  if (stages == nullptr || !stages->is_usable) return session.run(session.inference(), inputs, outputs);
  try {
    outputs = stages->run(inputs);
  } catch (const InputError&) {
    // The whole model gives the message, if the fault is not the cut's.
    session.run(session.inference(), inputs, outputs);
    stages->is_usable = false;
  }
}

}  // namespace burnish::model
