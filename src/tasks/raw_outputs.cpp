#include "tasks/raw_outputs.h"

#include <algorithm>
#include <utility>

#include "autodiff/vjp.h"
#include "core/errors.h"
#include "feed/padding.h"
#include "feed/queue.h"
#include "graph/builder.h"
#include "graph/reference.h"
#include "model/batch_widening.h"
#include "model/derivatives.h"
#include "model/inference.h"
#include "model/ports.h"
#include "tasks/pipeline.h"

namespace burnish::tasks {
namespace {

// For texts and pictures, which are not held whole.
constexpr int64_t kUsualBatch = 32;

ir::Values every_output(model::Trace& model, const ir::Values& inputs) { return model.outputs(inputs); }

// Gives `array` with zeros after it on each axis but the first.
Array padded_to(const Array& array, Shape shape) {
  shape[0] = array.shape()[0];
  if (shape == array.shape()) return array;
  return ir::evaluate(ir::Embed(ir::Region::whole(array.shape()), shape), {array})[0];
}

// Collects one result of each batch into an array for all samples.
class Joined {
 public:
  Joined(std::string what, const feed::Loader& loader)
      : what_(std::move(what)), samples_(loader.size()), pads_(loader.length_of != nullptr) {}

  void add(Array piece, feed::Samples samples) {
    const int64_t count = std::ssize(samples);
    const bool has_rows = piece.rank() > 0 && piece.shape()[0] == count;
    if (!has_rows && count == samples_) {
      all_ = piece.copy();
      return;
    }
    if (pads_ && all_ && has_rows && all_.rank() == piece.rank()) {
      Shape longest = all_.shape();
      for (size_t axis = 1; axis < longest.size(); ++axis) longest[axis] = std::max(longest[axis], piece.shape()[axis]);
      all_ = padded_to(all_, longest);
      piece = padded_to(piece, longest);
    }
    Type type = piece.type();
    if (has_rows) type.shape[0] = samples_;
    if (!has_rows || (all_ && all_.type() != type)) {
      reject("{} is {} for a batch of {}, so batches cannot be joined; feed the arrays whole, with no batch size",
             what_, to_string(piece.type()), count);
    }
    if (!all_) all_ = Array::zeros(type);
    for (int64_t i = 0; i < count; ++i) all_.rows(samples[i], 1).assign(piece.rows(i, 1));
  }

  /// For a result that no sample affects.
  void keep(const Array& constant) { all_ = constant.copy(); }

  const Array& all() const { return all_; }

 private:
  std::string what_;
  int64_t samples_;
  bool pads_;
  Array all_;
};

std::vector<std::vector<int64_t>> batches_for(const feed::Loader& loader, int64_t batch_size) {
  if (batch_size < 0) reject("the batch size must be positive, not {}", batch_size);
  const int64_t usual = loader.whole || loader.most_samples > 0 ? loader.size() : kUsualBatch;
  return loader.batches_of(all_axes(loader.size()), batch_size > 0 ? batch_size : usual);
}

// Adds up the weights' gradients and joins the inputs', over the batches of a data set.
Arrays summed_gradients(const model::Network& network, const model::Variables& variables, const feed::Loader& loader,
                        int64_t batch_size, const runtime::Function& function, bool averages) {
  Arrays totals(variables.size());
  std::vector<Joined> joined(variables.size(), Joined("the gradient of an input", loader));
  double count = 0;
  feed::BatchQueue queue(loader);
  for (const std::vector<int64_t>& samples : batches_for(loader, batch_size)) {
    const feed::Batch& batch = queue.get(samples);
    const Arrays results = function(variables.arguments(network, batch.inputs, batch.targets));
    count += results.back().get<double>(0);
    for (size_t i = 0; i < totals.size(); ++i) {
      if (variables.is_input(i)) joined[i].add(results[i], samples);
      if (!totals[i] || variables.is_input(i)) {
        totals[i] = variables.is_input(i) ? joined[i].all() : results[i];
      } else {
        for (int64_t k = 0; k < totals[i].size(); ++k)
          totals[i].set(k, totals[i].get<Complex>(k) + results[i].get<Complex>(k));
      }
    }
  }
  if (averages && count == 0)
    reject("{}: none of its labels counts, so there is no loss; give data with some", loader.table.source);
  for (const Array& total : totals) {
    for (int64_t k = 0; averages && k < total.size(); ++k) total.set(k, total.get<Complex>(k) / count);
  }
  return totals;
}

Arrays loss_gradients(model::Network& network, const std::vector<std::string>& wrt, const data::Table& table,
                      TaskOptions options) {
  const int64_t batch_size = std::exchange(options.batch_size, std::max<int64_t>(options.batch_size, kUsualBatch));
  const auto [pipeline, loader] = Pipeline::fit(network, table, options, Purpose::Score);
  if (loader.input_count != network.file().inputs().size())
    reject("gradients are not given for the task {}; `burnish train` takes them itself", pipeline.recipe().task);
  const model::Variables variables(network, wrt);
  const auto body = [&](const ir::Values& arguments, ir::Reader& reader) {
    model::Variables::Traced traced = variables.trace(network, arguments, reader);
    const std::vector<LossTerm> terms =
        pipeline.task().loss(pipeline.forward(traced.model, traced.inputs, Purpose::Score),
                             named(loader.target_names, traced.extras), Purpose::Score);
    if (terms.size() != 1)
      reject("the task's loss has {} parts, and gradients are given only for a loss of one", terms.size());
    ir::Values results = ir::gradients(terms[0].sum, traced.variables);
    results.push_back(terms[0].count);
    return results;
  };
  const bool goes_whole =
      pipeline.task().couples_samples() || (loader.most_samples == 0 && pipeline.keeps_samples_apart() == false);
  return summed_gradients(network, variables, loader, goes_whole ? loader.size() : batch_size,
                          runtime::Function(body, network.target), true);
}

}  // namespace

feed::Loader raw_inputs(const model::Session& session, const data::Table& table, const TaskOptions& options) {
  const model::Network& network = session.structure();
  const Recipe recipe = recorded_recipe(network).value_or(Recipe());
  feed::InputRecipe inputs = recipe.inputs;
  if (inputs.text &&
      !std::ranges::all_of(inputs.text->columns, [&](const std::string& name) { return table.find(name) != nullptr; }))
    inputs.text->columns.clear();
  feed::Request request = feed::Request::of(network);
  request.notes = options.notes;
  request.targets = feed::find_targets(network.file(), table, options.target, recipe.targets, inputs,
                                       feed::reads_text(request, table, inputs))
                        .columns;
  request.choose_padding = [&](const feed::TokenInputs& tokens, const feed::Sequence& example, feed::Batch others) {
    return feed::harmless_padding(session, every_output, tokens, example, std::max<int64_t>(request.fixed_batch, 1),
                                  std::move(others));
  };
  return feed::load_inputs(table, request, inputs).loader;
}

Arrays raw_outputs(const model::Session& session, const data::Table& table, const TaskOptions& options) {
  const feed::Loader loader = raw_inputs(session, table, options);
  Arrays results;
  if (options.batch_size == 0 && loader.whole) {
    model::infer(session, loader.whole(), results);
    return results;
  }
  const importer::ModelFile& file = session.structure().file();
  std::vector<std::vector<int64_t>> batches = batches_for(loader, options.batch_size);
  feed::BatchQueue queue(loader);
  std::vector<bool> is_constant(file.outputs().size());
  const auto widest = std::ranges::max_element(batches, {}, &std::vector<int64_t>::size);
  const model::Sketch sketch = model::sketch(session.network(), every_output, queue.get(*widest).inputs);
  for (size_t i = 0; i < is_constant.size(); ++i)
    is_constant[i] = sketch.results[i].node()->is_static() && sketch.results[i].size() == 1 && widest->size() > 1;
  const bool has_row_each = std::ranges::all_of(sketch.results, [&](const ir::Value& output) {
    return output.node()->is_static() || (output.rank() > 0 && output.dim(0) == std::ssize(*widest));
  });
  // A model that mixes samples gets them one at a time, so that no result depends on its neighbours.
  if (widest->size() > 1 && loader.most_samples == 0 && has_row_each &&
      (loader.pads_only_to_train || !model::keeps_samples_apart(sketch, model::sample_axes(file))))
    batches = batches_for(loader, 1);

  std::vector<Joined> outputs;
  for (const importer::Port& port : file.outputs()) outputs.emplace_back("the output '" + port.name + "'", loader);
  for (size_t i = 0; i < batches.size(); ++i) {
    const feed::Batch& batch = queue.get(batches[i]);
    if (i + 1 < batches.size()) queue.expect(batches[i + 1]);
    model::infer(session, batch.inputs, results);
    for (size_t k = 0; k < outputs.size(); ++k)
      is_constant[k] ? outputs[k].keep(results[k]) : outputs[k].add(results[k], batches[i]);
  }
  std::ranges::transform(outputs, results.begin(), &Joined::all);
  return results;
}

Arrays gradients(model::Network network, const std::vector<std::string>& wrt, const data::Table& table,
                 TaskOptions options) {
  const model::Variables variables(network, wrt);
  if (!options.task.empty() || !options.loss.empty() || options.own_loss)
    return loss_gradients(network, wrt, table, std::move(options));
  const feed::Loader loader = raw_inputs(model::Session(network), table, options);
  const std::string tensor = options.loss_at.empty() ? network.file().prediction() : options.loss_at;
  const auto body = [&](const ir::Values& arguments, ir::Reader& reader) {
    const model::Variables::Traced traced = variables.trace(network, arguments, reader);
    const ir::Value output = traced.model.tensors({tensor}, traced.inputs)[0];
    if (!is_float(output.dtype()))
      reject("{}: '{}' is not of floating-point numbers, so it has no gradient", network.file().name(), tensor);
    ir::Values results = ir::gradients(ir::sum(output), traced.variables);
    results.push_back(ir::scalar(1, DType::Float32));
    return results;
  };
  const runtime::Function function(body, network.target);
  if (options.batch_size != 0 || !loader.whole)
    return summed_gradients(network, variables, loader, options.batch_size, function, false);
  Arrays results = function(variables.arguments(network, loader.whole(), {}));
  results.pop_back();
  return results;
}

}  // namespace burnish::tasks
