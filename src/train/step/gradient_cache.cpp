#include "train/step/gradient_cache.h"

#include "autodiff/vjp.h"
#include "graph/builder.h"

namespace burnish::train {

GradientCache::GradientCache(const Objective& objective, size_t weight_count, size_t total_count,
                             const runtime::Target& target)
    : total_count_(total_count),
      prediction_([predict = objective.predict, weight_count](const ir::Values& all, ir::Reader& reader) {
        return predict(ir::part(all, 0, weight_count), ir::part(all, weight_count, all.size()), reader);
      }),
      predict_(prediction_, target),
      differentiate_(
          [loss = objective.loss, count = prediction_count_](const ir::Values& all, ir::Reader&) {
            const ir::Values predictions = ir::part(all, 0, *count);
            const ir::Values totals = loss(predictions, ir::part(all, *count, all.size()));
            ir::Values outputs = ir::gradients(totals[0], predictions);
            outputs.insert(outputs.end(), totals.begin(), totals.end());
            return outputs;
          },
          target) {}

// The last target has the totals in its first row, and zeros in the others.
ir::Values GradientCache::loss(const ir::Values& predictions, const ir::Values& targets) {
  const ir::Value sums = ir::sum(targets.back(), {0});
  ir::Values totals;
  for (int64_t i = 0; i < sums.size(); ++i) totals.push_back(ir::reshape(ir::slice(sums, 0, i, 1), {}));
  for (size_t i = 0; i < predictions.size(); ++i) {
    const ir::Value linear = ir::convert(ir::sum(predictions[i] * targets[i]), sums.dtype());
    totals[0] = totals[0] + (linear - ir::stop_gradient(linear));
  }
  return totals;
}

Batch GradientCache::with_gradients(const Batch& batch, const Arrays& weights, int64_t rows) {
  const int64_t all_rows = batch.inputs[0].shape()[0];
  Arrays predictions;
  Arrays parts;
  for (int64_t first = 0; first < all_rows; first += rows) {
    const int64_t count = std::min(rows, all_rows - first);
    Arrays arguments = weights;
    for (const Array& input : batch.inputs) arguments.push_back(input.rows(first, count));
    predict_.run(arguments, parts);
    for (size_t i = 0; i < parts.size(); ++i) {
      Type whole = parts[i].type();
      whole.shape[0] = all_rows;
      if (first == 0) predictions.push_back(Array::uninitialized(whole));
      predictions[i].rows(first, count).assign(parts[i]);
    }
  }
  *prediction_count_ = predictions.size();
  predictions.insert(predictions.end(), batch.targets.begin(), batch.targets.end());
  Batch result = batch;
  result.targets = differentiate_(predictions);
  const Array totals = Array::zeros({DType::Float64, {all_rows, static_cast<int64_t>(total_count_)}});
  for (size_t i = 0; i < total_count_; ++i)
    totals.data<double>()[i] = result.targets[*prediction_count_ + i].get<double>(0);
  result.targets.resize(*prediction_count_);
  result.targets.push_back(totals);
  return result;
}

Batch GradientCache::with_zero_gradients(const Batch& batch, const Arrays& weights) const {
  Batch result = batch;
  const auto look = [&](const ir::Values& all, ir::Reader& reader) {
    result.targets.clear();
    for (const ir::Value& prediction : prediction_(all, reader))
      result.targets.push_back(Array::zeros(prediction.type()));
    return ir::Values();
  };
  Arrays arguments = weights;
  arguments.insert(arguments.end(), batch.inputs.begin(), batch.inputs.end());
  runtime::Function(look).arena_bytes(arguments);
  result.targets.push_back(
      Array::zeros({DType::Float64, {batch.inputs[0].shape()[0], static_cast<int64_t>(total_count_)}}));
  return result;
}

}  // namespace burnish::train
