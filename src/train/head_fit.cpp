#include "train/head_fit.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "autodiff/vjp.h"
#include "core/errors.h"
#include "graph/builder.h"
#include "train/frozen_features.h"
#include "train/lbfgs.h"

namespace burnish::train {
namespace {

using Numbers = std::vector<double>;

int64_t class_or_zero(const feed::Loader& loader, int64_t sample) {
  return loader.class_of ? loader.class_of(sample) : 0;
}

// In a random order. A rare class gets a few more than its share, or it would start out as impossible.
std::vector<int64_t> sample_for_head(const Setup& setup, std::vector<int64_t> samples) {
  constexpr int64_t kPerClass = 32, kLeast = 2048, kMost = 8192, kLeastPerClass = 2;
  const int64_t wanted = std::clamp(kPerClass * setup.network.head_outputs, kLeast, kMost);
  feed::shuffle(samples, setup.seed, 0);
  std::map<int64_t, int64_t> taken;
  std::vector<int64_t> chosen;
  for (const int64_t sample : samples) {
    if (++taken[class_or_zero(setup.loader, sample)] <= kLeastPerClass || std::ssize(chosen) < wanted)
      chosen.push_back(sample);
  }
  return chosen;
}

// The first call compiles, so the second is timed.
size_t samples_in_time(const Backbone& backbone, const feed::Batch& batch, double seconds) {
  constexpr double kLeast = 32, kMost = 1e9;
  const runtime::Function features = backbone.features();
  features(batch.inputs);
  const auto start = std::chrono::steady_clock::now();
  features(batch.inputs);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  return static_cast<size_t>(
      std::clamp(seconds / taken.count() * static_cast<double>(batch.samples.size()), kLeast, kMost));
}

// The task's loss as a function of the head alone, with a penalty on the weights. A point holds the weights and then
// the bias. It and the penalty are in units of the features' size, so that one path of penalties suits every model.
class HeadProblem {
 public:
  HeadProblem(const Setup& head, const Backbone& backbone, const feed::Loader& features, const feed::Batch& all)
      : function_(loss_and_gradients(head, backbone, features.target_names), {.threads = head.network.target.threads}) {
    for (const size_t position : head.trainable) shapes_.push_back(head.network.parameters[position].info.type.shape);
    const Array rows = all.inputs[0].converted(DType::Float32);
    const int64_t count = std::ssize(all.samples), width = rows.size() / count;
    Numbers means(width);
    double squares = 0;
    for (int64_t i = 0; i < rows.size(); ++i) {
      const double value = rows.data<float>()[i];
      means[i % width] += value / static_cast<double>(count);
      squares += value * value / static_cast<double>(count);
    }
    double variance = squares;
    for (const double mean : means) variance -= mean * mean;
    feature_norm_ = std::sqrt(squares);
    varying_share_ = variance / squares;
  }

  /// False for features that are the same for every sample, or not finite.
  bool is_sound() const { return varying_share_ > 1e-9; }

  Numbers origin() const {
    int64_t size = 0;
    for (const Shape& shape : shapes_) size += element_count(shape);
    return Numbers(size);
  }

  Arrays weights_at(const Numbers& point) const {
    Arrays weights;
    for (size_t next = 0; const Shape& shape : shapes_) {
      const double unit = unit_of(weights.size());
      const Array& weight = weights.emplace_back(Array::uninitialized({DType::Float32, shape}));
      for (float& element : std::span(weight.data<float>(), weight.size()))
        element = static_cast<float>(point[next++] * unit);
    }
    return weights;
  }

  double loss(const feed::Batch& batch, double penalty, const Numbers& point, Numbers& gradient) const {
    Arrays arguments = weights_at(point);
    arguments.push_back(batch.inputs[0]);
    arguments.insert(arguments.end(), batch.targets.begin(), batch.targets.end());
    const Arrays results = function_(arguments);
    auto value = results.back().get<double>(0);
    for (size_t k = 0, next = 0; k < shapes_.size(); ++k) {
      const double pull = k == 0 ? penalty * varying_share_ : 0, unit = unit_of(k);
      for (const float slope : std::span(results[k].data<float>(), results[k].size())) {
        gradient[next] = slope * unit + pull * point[next];
        value += pull * point[next] * point[next] / 2;
        ++next;
      }
    }
    return value;
  }

  void solve(const feed::Batch& batch, double penalty, Numbers& point, int iterations) const {
    minimize([&](const Numbers& at, Numbers& gradient) { return loss(batch, penalty, at, gradient); }, point,
             iterations);
  }

 private:
  double unit_of(size_t weight) const { return weight == 0 ? 1 / feature_norm_ : 1; }

  static ir::Traceable loss_and_gradients(const Setup& head, const Backbone& backbone,
                                          const std::vector<std::string>& target_names) {
    return [&head, &backbone, target_names](const ir::Values& all, ir::Reader& reader) {
      const size_t count = head.trainable.size();
      ir::Values operands;
      for (size_t i = 0; i < count; ++i)
        operands.push_back(ir::convert(all[i], head.network.parameters[head.trainable[i]].info.type.dtype));
      const model::Trace model(head.network, reader, head.trainable, operands);
      ir::Value total;
      for (const tasks::LossTerm& term : head.pipeline.task().loss(
               backbone.head(model, {all[count]}), tasks::named(target_names, ir::part(all, count + 1, all.size())),
               data::Purpose::Train)) {
        const ir::Value divisor =
            ir::maximum(ir::stop_gradient(ir::convert(term.count, DType::Float32)), term.least_divisor);
        total = ir::accumulate(total, ir::convert(term.sum, DType::Float32) / divisor);
      }
      ir::Values results = ir::gradients(total, ir::part(all, 0, count));
      results.push_back(total);
      return results;
    };
  }

  runtime::Function function_;
  std::vector<Shape> shapes_;
  double feature_norm_ = 1, varying_share_ = 1;
};

// Weakens the penalty for as long as that helps a fifth of each class that is left out. Gives the strongest that brings
// this share of all that there is to gain.
double choose_penalty(const HeadProblem& problem, const feed::Loader& loader, const feed::Loader& features,
                      const std::vector<int64_t>& samples, double share_of_gain) {
  constexpr double kUntested = 1e-3, kStride = 3, kWorthwhile = 0.005;
  constexpr size_t kPenalties = 17;  // down to about 1e-8
  constexpr int kIterations = 40;
  std::vector<int64_t> kept, left_out;
  std::map<int64_t, int64_t> seen;
  for (const int64_t sample : samples)
    (seen[class_or_zero(loader, sample)]++ % 5 == 2 ? left_out : kept).push_back(sample);
  if (left_out.size() < 4) return kUntested;
  feed::Batch fitted, tested;
  features.collate(kept, {}, fitted);
  features.collate(left_out, {}, tested);
  Numbers point = problem.origin(), unused = point, losses;
  while (losses.size() < kPenalties) {
    problem.solve(fitted, std::pow(kStride, -std::ssize(losses)), point, kIterations);
    const double loss = problem.loss(tested, 0, point, unused);
    // The strongest penalties all leave the weights near zero. Later, tiny gains only make a separable fit
    // overconfident.
    const double first = losses.empty() ? loss : losses[0];
    const double margin = loss > 0.9 * first ? 0 : kWorthwhile * std::min(first, 10 * loss + 0.1 * first);
    if (!losses.empty() && !(loss < losses.back() - margin)) break;
    losses.push_back(loss);
  }
  const double enough = losses.back() + (1 - share_of_gain) * (losses.front() - losses.back());
  return std::pow(kStride, -std::ranges::count_if(losses, [&](double loss) { return loss > enough; }));
}

// Empty if the head cannot be fitted.
Arrays fitted_weights(const Setup& head, std::vector<int64_t> samples, double share_of_gain, double most_seconds,
                      const Notes& notes) {
  constexpr int kIterations = 200;
  const feed::Loader& loader = head.loader;
  feed::Batch batch;
  const std::vector<std::vector<int64_t>> batches = loader.batches_of(samples, 3);
  loader.collate(*std::ranges::max_element(batches, {}, &std::vector<int64_t>::size), {}, batch);
  const auto backbone = Backbone::find(head, batch.inputs, false);
  const int64_t width = head.network.parameters[head.trainable[0]].info.type.size() / head.network.head_outputs;
  if (!backbone || backbone->feature_types().size() != 1 || backbone->feature_types()[0].size() != width) return {};
  if (std::isfinite(most_seconds))
    samples.resize(std::min(samples.size(), samples_in_time(*backbone, batch, most_seconds)));
  note(notes, fmt::format("the new layer is first fitted to the frozen features of {} samples", samples.size()));
  const std::optional<feed::Loader> features = with_frozen_features(loader, samples, *backbone);
  if (!features) return {};
  features->collate(samples, {}, batch);
  const HeadProblem problem(head, *backbone, *features, batch);
  if (!problem.is_sound()) return {};
  Numbers point = problem.origin();
  problem.solve(batch, choose_penalty(problem, loader, *features, samples, share_of_gain), point, kIterations);
  // Weights of zero would pass no gradient back.
  return point == problem.origin() ? Arrays() : problem.weights_at(point);
}

}  // namespace

bool fit_head(Setup& setup, const std::vector<int64_t>& samples, double most_seconds, distributed::Group& replicas,
              const Notes& notes) {
  if (setup.loader.most_samples > 0 || setup.couples_samples()) return false;
  Setup head = setup;
  head.trainable.clear();
  for (const std::string& name : {setup.network.head->weight, setup.network.head->bias}) {
    if (const auto position = setup.network.position_of(name)) head.trainable.push_back(*position);
  }
  // A classifier that is already sure of every sample leaves the rest of the model only noise to learn. A less
  // confident one gets as many right.
  constexpr double kShareBeforeTuning = 0.93;
  const double share_of_gain =
      setup.loader.class_of && setup.trainable.size() > head.trainable.size() ? kShareBeforeTuning : 1;
  Arrays weights;
  on_first(replicas, [&] {
    weights = fitted_weights(head, sample_for_head(setup, samples), share_of_gain, most_seconds, notes);
  });
  if (!any(replicas, !weights.empty())) return false;
  weights.resize(head.trainable.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    model::Parameter& parameter = setup.network.parameters[head.trainable[i]];
    if (!weights[i]) weights[i] = Array::uninitialized({DType::Float32, parameter.info.type.shape});
    replicas.broadcast(weights[i].data(), weights[i].bytes());
    parameter.value = weights[i].converted(parameter.info.type.dtype);
  }
  return true;
}

}  // namespace burnish::train
