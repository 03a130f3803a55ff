#include "burnish/check.h"

#include "api/access.h"
#include "api/model_state.h"
#include "core/errors.h"
#include "onnx/tensor_file.h"
#include "train/derivatives.h"
#include "train/loop.h"
#include "train/made_up.h"

namespace burnish {
namespace {

// The runs of kernels since this was last asked.
int64_t take_count(runtime::Profile& profile) {
  int64_t count = 0;
  for (const runtime::KernelTime& kernel : profile.kernels()) count += kernel.calls;
  profile.clear();
  return count;
}

bool has_weights_to_train(const train::Network& network) {
  return std::ranges::any_of(network.file->weights(), &importer::WeightInfo::trains);
}

bool gives_a_row_each(const Arrays& inputs, const Arrays& outputs) {
  if (inputs.empty() || outputs.empty() || !is_float(outputs[0].dtype()) || outputs[0].rank() == 0) return false;
  const auto has_those_rows = [&](const Array& input) {
    return input.rank() > 0 && input.shape()[0] > 0 && input.shape()[0] == outputs[0].shape()[0];
  };
  return std::ranges::all_of(inputs, has_those_rows);
}

void take_one_step(train::Network network, data::Table table, int64_t rows, const CheckOptions& options) {
  TrainOptions training{
      .target = options.target, .loss = options.loss, .steps = 1, .batch_size = rows, .shuffle = false};
  if (!options.data) training.target = train::add_made_up_target(table, network, training.loss);
  train::Task task(std::move(network), table, nullptr, training);
  train::Learner learner = task.take_learner();
  train::Loop(task).run(learner);
}

// With random cotangents, since the gradient of a plain sum can vanish, as it does behind a softmax.
void pull_back_once(const train::Network& network, const Arrays& inputs, const Arrays& outputs) {
  std::vector<std::string> names;
  for (const importer::Port& port : network.file->inputs()) {
    if (is_inexact(port.dtype)) names.push_back(port.name);
  }
  for (const importer::WeightInfo& weight : network.file->weights()) {
    if (weight.trains) names.push_back(weight.name);
  }
  std::vector<size_t> positions;
  Arrays cotangents;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!is_inexact(outputs[i].dtype())) continue;
    positions.push_back(i);
    cotangents.push_back(train::made_up_numbers(outputs[i].type()));
  }
  if (names.empty() || positions.empty()) return;
  const train::Variables variables(network, names);
  train::reverse_mode(network, variables, positions)(variables.arguments(network, inputs, cotangents));
}

}  // namespace

CheckedKernels check_kernels(Model model, const CheckOptions& options) {
  if (options.batch_size < 1) reject("the batch size must be positive, not {}", options.batch_size);
  train::Network network = detail::Access::state(model).take();
  network.file->require_supported();
  const auto profile = std::make_shared<runtime::Profile>();
  network.target.profile = profile;
  network.target.check_kernels = true;

  const data::Table table =
      options.data ? api::table_of(*options.data) : train::made_up_inputs(network, options.batch_size, options.on_note);
  const data::Column* target = train::find_target(*network.file, table, options.target);
  train::Inputs feeds(network, table, target, options.on_note);
  Arrays inputs;
  if (options.data) {
    feeds.gather(all_axes(feeds.piece_for(options.batch_size)), inputs);
  } else {
    inputs = feeds.whole();
  }

  const Arrays outputs = network.inference()(inputs);
  CheckedKernels checked{take_count(*profile)};
  if (has_weights_to_train(network) && gives_a_row_each(inputs, outputs) && (!options.data || target != nullptr)) {
    take_one_step(std::move(network), table, outputs[0].shape()[0], options);
  } else {
    pull_back_once(network, inputs, outputs);
  }
  checked.backward = take_count(*profile);
  return checked;
}

Tensor load_onnx_tensor(const std::string& path) { return api::tensor_of(importer::read_tensor_file(path).array); }

}  // namespace burnish
