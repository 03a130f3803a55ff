#include "burnish/check.h"

#include "api/access.h"
#include "api/model_state.h"
#include "core/errors.h"
#include "feed/synthetic.h"
#include "model/derivatives.h"
#include "onnx/tensor_file.h"
#include "tasks/raw_outputs.h"
#include "tasks/synthetic_target.h"

namespace burnish {
namespace {

// The runs of kernels since this was last asked.
int64_t take_count(runtime::Profile& profile) {
  int64_t count = 0;
  for (const runtime::KernelTime& kernel : profile.kernels()) count += kernel.calls;
  profile.clear();
  return count;
}

bool has_weights_to_train(const model::Network& network) {
  return std::ranges::any_of(network.file().weights(), &importer::WeightInfo::trains);
}

bool gives_a_row_each(const Arrays& inputs, const Arrays& outputs) {
  if (inputs.empty() || outputs.empty() || !is_float(outputs[0].dtype()) || outputs[0].rank() == 0) return false;
  const auto has_those_rows = [&](const Array& input) {
    return input.rank() > 0 && input.shape()[0] > 0 && input.shape()[0] == outputs[0].shape()[0];
  };
  return std::ranges::all_of(inputs, has_those_rows);
}

void take_one_step(model::Network network, data::Table table, int64_t rows, const CheckOptions& options) {
  TrainOptions training{.target = options.target,
                        .loss = options.loss,
                        .learning_rate = 1e-3,
                        .steps = 1,
                        .batch_size = rows,
                        .shuffle = false};
  if (!options.data) tasks::fit_to_synthetic_data(network, table, &training);
  run::ModelHandle handle{model::Session(std::move(network))};
  run::train(handle, {.table = std::move(table)}, training, nullptr);
}

// With random cotangents, since the gradient of a plain sum can vanish, as it does behind a softmax.
void pull_back_once(const model::Network& network, const Arrays& inputs, const Arrays& outputs) {
  std::vector<std::string> names;
  for (const importer::Port& port : network.file().inputs()) {
    if (is_inexact(port.dtype)) names.push_back(port.name);
  }
  for (const importer::WeightInfo& weight : network.file().weights()) {
    if (weight.trains) names.push_back(weight.name);
  }
  std::vector<size_t> positions;
  Arrays cotangents;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!is_inexact(outputs[i].dtype())) continue;
    positions.push_back(i);
    cotangents.push_back(feed::normal_numbers(outputs[i].type()));
  }
  if (names.empty() || positions.empty()) return;
  const model::Variables variables(network, names);
  model::reverse_mode(network, variables, positions)(variables.arguments(network, inputs, cotangents));
}

}  // namespace

CheckedKernels check_kernels(Model model, const CheckOptions& options) {
  if (options.batch_size < 1) reject("the batch size must be positive, not {}", options.batch_size);
  model::Network network = detail::Access::state(model).handle.take();
  network.file().require_supported();
  const auto profile = std::make_shared<runtime::Profile>();
  network.target.profile = profile;
  network.target.check_kernels = true;

  data::Table table = options.data ? api::table_of(*options.data).part_for(data::Purpose::Train)
                                   : feed::synthetic_inputs(network.file(), options.batch_size, options.on_note);
  if (!options.data) tasks::fit_to_synthetic_data(network, table, nullptr);
  const model::Session session(network);
  const feed::Loader loader = tasks::raw_inputs(session, table, {.target = options.target, .notes = options.on_note});
  feed::Batch batch;
  if (options.data) {
    loader.collate(loader.batches_of(all_axes(loader.size()), options.batch_size)[0], {}, batch);
  } else {
    batch.inputs = loader.whole();
  }
  const Arrays& inputs = batch.inputs;
  const bool has_target =
      !options.data ||
      !tasks::Job(network, table, {.target = options.target}, data::Purpose::Score).targets.columns.empty();

  Arrays outputs;
  profile->clear();
  session.run(session.inference(), inputs, outputs);
  CheckedKernels checked{take_count(*profile)};
  if (has_weights_to_train(network) && gives_a_row_each(inputs, outputs) && has_target) {
    take_one_step(std::move(network), table, outputs[0].shape()[0], options);
  } else {
    pull_back_once(network, inputs, outputs);
  }
  checked.backward = take_count(*profile);
  return checked;
}

Tensor load_onnx_tensor(const std::string& path) { return api::tensor_of(importer::read_tensor_file(path).array); }

}  // namespace burnish
