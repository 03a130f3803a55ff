#include "train/step/gradient_exchange.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <ranges>
#include <utility>

#include "backend/threads.h"
#include "core/device.h"
#include "core/memory.h"
#include "graph/graph.h"
#include "runtime/transfer.h"

namespace burnish::train {
namespace {

using distributed::Bucket;

// Small enough that the first is sent early, and large enough that each replica's share is worth a message.
size_t bucket_bytes_for(int replicas) { return std::clamp<size_t>(replicas * (size_t{128} << 10), 1 << 20, 64 << 20); }

Array view_at(const std::shared_ptr<void>& buffer, size_t offset, Type type, const Device* device) {
  return {std::move(type), std::shared_ptr<void>(buffer, static_cast<std::byte*>(buffer.get()) + offset), device};
}

Type type_of(const Bucket& bucket) {
  return {bucket.dtype, {static_cast<int64_t>(bucket.bytes / size_of(bucket.dtype))}};
}

void fill_with_zeros(const Array& array) {
  if (array.device() != nullptr) return runtime::transfer(array, Array::zeros(array.type()));
  std::memset(array.data(), 0, array.bytes());
}

}  // namespace

// A weight's gradient is final once the backward pass has left the shallowest node in which it meets the data.
std::vector<size_t> backward_order(const ir::Values& predictions, const ir::Values& weights, const ir::Values& inputs) {
  const std::vector<ir::NodePtr> nodes = ir::topological_order(predictions);
  std::unordered_map<const ir::Node*, int> depths;  // of the nodes that depend on the data
  for (const ir::Value& input : inputs) depths[input.node().get()] = 0;
  for (const ir::NodePtr& node : nodes) {
    for (const ir::Value& input : node->inputs()) {
      if (!depths.contains(input.node().get())) continue;
      const int below = depths[input.node().get()];
      depths[node.get()] = std::max(depths[node.get()], below + 1);
    }
  }
  std::unordered_map<const ir::Node*, int> first_uses;
  for (const ir::NodePtr& node : std::views::reverse(nodes)) {
    const int use = depths.contains(node.get()) ? depths[node.get()] : first_uses[node.get()];
    for (const ir::Value& input : node->inputs()) {
      int& first = first_uses.try_emplace(input.node().get(), use).first->second;
      first = std::min(first, use);
    }
  }
  std::vector<size_t> order(weights.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return first_uses[weights[i].node().get()]; });
  return order;
}

GradientExchange::GradientExchange(distributed::Group& replicas, const Types& types, const std::vector<size_t>& order,
                                   int workers, const Device* device)
    : replicas_(replicas), device_(device), offsets_(types.size()), bucket_spans_(types.size()), gradients_(workers) {
  lay_out(types, order);
  awaited_ = std::vector<std::atomic<int>>(buckets_.size());
  if (any(replicas, device == nullptr || !replicas.is_one_process())) sums_ = replicas.make_sums(buckets_);
  const size_t bytes = buckets_.empty() ? 0 : buckets_.back().end();
  for (int worker = 0; worker < workers; ++worker) {
    buffers_.push_back(device != nullptr ? device->allocate(bytes)
                       : worker == 0     ? sums_->memory()
                                         : allocate_bytes(bytes));
    for (const Bucket& bucket : buckets_) fill_with_zeros(range_of(worker, bucket));  // for the gaps between weights
    for (size_t i = 0; i < types.size(); ++i)
      gradients_[worker].push_back(view_at(buffers_[worker], offsets_[i], types[i], device));
  }
}

// A bucket ends with the weight that fills it, unless that would make it several times too large.
void GradientExchange::lay_out(const Types& types, const std::vector<size_t>& order) {
  const size_t enough = bucket_bytes_for(replicas_.size());
  const size_t most = 4 * enough;
  size_t end = 0;
  for (const size_t weight : order) {
    const DType dtype = real_of(types[weight].dtype);
    offsets_[weight] = end;
    for (size_t left = round_up(static_cast<int64_t>(types[weight].bytes()), kAlignment); left > 0;) {
      if (buckets_.empty() || buckets_.back().bytes >= enough || buckets_.back().dtype != dtype) {
        buckets_.push_back({end, 0, dtype});
        weights_in_.push_back(0);
      }
      if (end == offsets_[weight]) bucket_spans_[weight].first = buckets_.size() - 1;
      bucket_spans_[weight].second = buckets_.size();
      const size_t taken = std::min(left, most - buckets_.back().bytes);
      buckets_.back().bytes += taken;
      ++weights_in_.back();
      end += taken;
      left -= taken;
    }
  }
}

Array GradientExchange::range_of(int worker, const Bucket& bucket) const {
  return view_at(buffers_[worker], bucket.offset, type_of(bucket), device_);
}

void GradientExchange::expect(int running, int filled) {
  filled_ = filled;
  for (size_t i = 0; i < buckets_.size(); ++i) awaited_[i] = running * weights_in_[i];
}

void GradientExchange::mark_final(int worker, size_t weight) {
  if (device_ != nullptr) return;
  for (size_t i = bucket_spans_[weight].first; i < bucket_spans_[weight].second; ++i) --awaited_[i];
  if (worker != 0) return;
  for (; offered_ < buckets_.size() && awaited_[offered_] == 0; ++offered_) add_workers(buckets_[offered_]);
  sums_->offer(offered_);
}

void GradientExchange::add_workers(const Bucket& bucket) const {
  if (filled_ == 1) return;
  std::vector<std::byte*> parts(filled_);
  for (int worker = 0; worker < filled_; ++worker)
    parts[worker] = static_cast<std::byte*>(buffers_[worker].get()) + bucket.offset;
  distributed::add_ranges(bucket.dtype, bucket.bytes, parts, {parts.data(), 1});
}

void GradientExchange::finish(int filled, int threads) {
  filled_ = filled;
  for (const Bucket& bucket : std::span(buckets_).subspan(std::exchange(offered_, 0))) {
    if (filled == 0) fill_with_zeros(range_of(0, bucket));
    if (filled > 1) backend::parallel(threads, [&](int part) { add_workers(bucket.share(part, threads)); });
  }
  if (device_ == nullptr) return sums_->finish();
  sums_ ? sum_through_host() : sum_on_gpus();
}

void GradientExchange::sum_on_gpus() {
  Arrays own;
  for (const Bucket& bucket : buckets_) own.push_back(range_of(0, bucket));
  const std::vector<Arrays*> shown = gather(replicas_, &own);
  on_first(replicas_, [&] {
    std::vector<Arrays> all;
    all.reserve(shown.size());
    for (const Arrays* replica : shown) all.push_back(*replica);
    runtime::all_reduce(all);
  });
}

// Each bucket is on its way while the next comes down.
void GradientExchange::sum_through_host() {
  const auto staged = [&](const Bucket& bucket) {
    return view_at(sums_->memory(), bucket.offset, type_of(bucket), nullptr);
  };
  for (size_t i = 0; i < buckets_.size(); ++i) {
    runtime::transfer(staged(buckets_[i]), range_of(0, buckets_[i]));
    sums_->offer(i + 1);
  }
  sums_->finish();
  for (const Bucket& bucket : buckets_) runtime::transfer(range_of(0, bucket), staged(bucket));
}

}  // namespace burnish::train
