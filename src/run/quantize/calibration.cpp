#include "run/quantize/calibration.h"

#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "feed/queue.h"
#include "graph/builder.h"

namespace burnish::run {
namespace {

constexpr int64_t kMostCalibrationSamples = 128;
constexpr int64_t kCalibrationBatch = 4;

}  // namespace

Calibration::Calibration(feed::Loader loader, std::optional<tasks::Pipeline> pipeline)
    : loader_(std::move(loader)), pipeline_(std::move(pipeline)) {
  std::vector<int64_t> chosen = all_axes(loader_.size());
  feed::shuffle(chosen, 0, 0);
  chosen.resize(samples_ = std::min(loader_.size(), kMostCalibrationSamples));
  const bool keeps_apart = loader_.most_samples > 0 || (pipeline_ && pipeline_->keeps_samples_apart() == true);
  batches_ = loader_.batches_of(chosen, loader_.most_samples > 0 ? loader_.most_samples
                                        : keeps_apart            ? kCalibrationBatch
                                                                 : 1);
}

Arrays Calibration::example() const {
  feed::Batch batch;
  loader_.collate(std::span(batches_[0]).first(loader_.most_samples > 0 ? batches_[0].size() : 1), {}, batch);
  return batch.inputs;
}

std::map<std::string, importer::ValueRange> Calibration::ranges(const model::Network& network,
                                                                const std::vector<std::string>& tensors) const {
  const model::Session session(network);
  const model::Session::Program program = session.compile([&](model::Trace& model, const ir::Values& inputs) {
    model.tracing.is_inference = true;
    tasks::NamedValues values;
    for (size_t i = 0; i < inputs.size(); ++i) values[network.file().inputs()[i].name] = inputs[i];
    std::vector<std::string> inner = tensors;
    std::erase_if(inner, [&](const std::string& name) { return values.contains(name); });
    if (!inner.empty()) values.merge(tasks::named(inner, model.tensors(inner, inputs)));
    ir::Values ends;
    for (const std::string& name : tensors) {
      const ir::Value& tensor = values.at(name);
      for (const ir::Fn end : {ir::Fn::Min, ir::Fn::Max})
        ends.push_back(tensor.size() == 0 ? ir::scalar(0, tensor.dtype())
                                          : ir::reduce(end, tensor, all_axes(tensor.rank())));
    }
    return ends;
  });
  std::map<std::string, importer::ValueRange> found;
  feed::BatchQueue queue(loader_);
  Arrays results;
  for (const std::vector<int64_t>& samples : batches_) {
    session.run(program, queue.get(samples).inputs, results);
    for (size_t i = 0; i < tensors.size(); ++i) {
      const auto low = results[2 * i].get<double>(0), high = results[2 * i + 1].get<double>(0);
      if (!std::isfinite(low) || !std::isfinite(high))
        reject("{}: it takes the model's tensor '{}' to NaN or infinity; correct the data", loader_.table.source,
               tensors[i]);
      importer::ValueRange& range = found[tensors[i]];
      range = {std::min(range.low, low), std::max(range.high, high)};
    }
  }
  return found;
}

Arrays Calibration::outputs(const model::Network& network) const {
  constexpr size_t kMostBatches = 2;
  const model::Session session(network);
  const model::Session::Program program = session.compile([&](model::Trace& model, const ir::Values& inputs) {
    if (pipeline_) return tasks::values_in(pipeline_->forward(model, inputs, data::Purpose::Score));
    model.tracing.is_inference = true;
    return model.tensors({model.network().file().prediction()}, inputs);
  });
  Arrays all;
  for (size_t i = 0; i < std::min(batches_.size(), kMostBatches); ++i) {
    feed::Batch batch;
    loader_.collate(batches_[i], {}, batch);
    Arrays results;
    session.run(program, batch.inputs, results);
    all.insert(all.end(), results.begin(), results.end());
  }
  return all;
}

double noise_share(const Arrays& got, const Arrays& expected) {
  double total = 0, count = 0;
  for (size_t k = 0; k < expected.size(); ++k) {
    if (!is_float(expected[k].dtype()) || got[k].shape() != expected[k].shape()) continue;
    double sum = 0, squares = 0, errors = 0, finite = 0;
    for (int64_t i = 0; i < expected[k].size(); ++i) {
      const auto value = expected[k].get<double>(i);
      if (!std::isfinite(value)) continue;
      const double error = got[k].get<double>(i) - value;
      sum += value;
      squares += value * value;
      errors += error * error;
      ++finite;
    }
    const double spread = finite > 1 ? squares - sum * sum / finite : squares;
    if (spread <= 0) continue;
    total += errors / spread;
    ++count;
  }
  return std::isnan(total) ? INFINITY : total / std::max(count, 1.0);
}

}  // namespace burnish::run
