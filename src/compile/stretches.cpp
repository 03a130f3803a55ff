#include "compile/stretches.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <unordered_map>

#include "compile/schedule.h"
#include "graph/views.h"

namespace burnish::compile {
namespace {

using namespace ir;

// A computed value, with the positions of the node that makes it and of the last that reads it.
struct Span {
  Value value;
  int64_t bytes, made, last_read;
};

// Stretch i ends before the node at `ends[i]`.
struct Cutting {
  std::vector<int64_t> ends;
  int64_t peak_bytes, recomputed_bytes;
};

class Cutter {
 public:
  Cutter(const Values& forward, const std::unordered_set<Value>& read, const std::unordered_set<Value>& kept) {
    for (const NodePtr& node : schedule({}, forward)) {
      if (!node->is_static() && !node->inputs().empty() && node->as<View>() == nullptr) order_.push_back(node);
    }
    read_before_ = kept_before_ = crossing_ = std::vector<int64_t>(order_.size() + 1);
    std::unordered_map<Value, size_t> numbers;
    for (int64_t position = 0; position < std::ssize(order_); ++position) {
      for (Value input : order_[position]->inputs()) {
        while (input.made_by<View>() != nullptr) input = Value(input.input(0));
        if (const auto found = numbers.find(input); found != numbers.end()) spans_[found->second].last_read = position;
      }
      for (const Value& output : outputs_of(order_[position])) {
        const auto bytes = static_cast<int64_t>(output.type().bytes());
        numbers[output] = spans_.size();
        spans_.push_back({output, bytes, position, position});
        read_before_[position + 1] += read.contains(output) ? bytes : 0;
        kept_before_[position + 1] += kept.contains(output) ? bytes : 0;
      }
    }
    for (const Span& span : spans_) {
      crossing_[span.made + 1] += span.bytes;
      crossing_[span.last_read + 1] -= span.bytes;
    }
    for (std::vector<int64_t>* sums : {&read_before_, &kept_before_, &crossing_})
      std::partial_sum(sums->begin(), sums->end(), sums->begin());
  }

  // Long stretches need few checkpoints, but each holds much while its turn lasts.
  Stretches choose(int64_t most_bytes) const {
    constexpr int kSizes = 24;
    const auto cost = [&](const Cutting& cutting) {
      return std::tuple(std::max(cutting.peak_bytes, most_bytes), cutting.recomputed_bytes);
    };
    Cutting best{{}, kept_before_.back(), 0};
    int64_t size = read_before_.back();
    for (int i = 0; i < kSizes && (size = size * 3 / 4) > 0; ++i) {
      const std::vector<int64_t> ends = ends_for(size);
      const std::vector<int64_t> checkpoint_bytes = checkpoint_bytes_for(ends);
      int64_t held = 0, peak = 0;
      for (size_t last = 0; last < ends.size(); ++last) {
        peak = std::max(peak, held + read_before_[ends[last]] - read_before_[last == 0 ? 0 : ends[last - 1]]);
        held += checkpoint_bytes[last];
        // The stretches that are kept come last, so they are gone before the others are computed again.
        Cutting cutting{
            {}, std::max(peak, held + kept_before_.back() - kept_before_[ends[last]]), read_before_[ends[last]]};
        if (cost(cutting) >= cost(best)) continue;
        cutting.ends.assign(ends.begin(), ends.begin() + static_cast<int64_t>(last) + 1);
        best = std::move(cutting);
      }
    }
    Stretches stretches;
    if (best.ends.empty()) return stretches;
    stretches.nodes.insert(order_.begin(), order_.begin() + best.ends.back());
    for (const Span& span : spans_) {
      if (stretch_left_by(span, best.ends) < best.ends.size()) stretches.checkpoints.push_back(span.value);
    }
    return stretches;
  }

 private:
  // Each stretch is read for between half of `size` and all of it, and ends where the fewest bytes cross.
  std::vector<int64_t> ends_for(int64_t size) const {
    std::vector<int64_t> ends;
    for (int64_t begin = 0; read_before_.back() - read_before_[begin] > size; begin = ends.back()) {
      int64_t chosen = begin + 1;
      const auto bytes_to = [&](int64_t end) { return read_before_[end] - read_before_[begin]; };
      for (int64_t end = begin + 1; bytes_to(end) <= size; ++end) {
        if (bytes_to(chosen) < size / 2 || crossing_[end] <= crossing_[chosen]) chosen = end;
      }
      ends.push_back(chosen);
    }
    return ends;
  }

  // The number of stretches, if the value leaves none.
  static size_t stretch_left_by(const Span& span, const std::vector<int64_t>& ends) {
    const auto end = std::ranges::upper_bound(ends, span.made);
    return end != ends.end() && span.last_read >= *end ? end - ends.begin() : ends.size();
  }

  std::vector<int64_t> checkpoint_bytes_for(const std::vector<int64_t>& ends) const {
    std::vector<int64_t> bytes(ends.size() + 1);
    for (const Span& span : spans_) bytes[stretch_left_by(span, ends)] += span.bytes;
    return bytes;
  }

  std::vector<NodePtr> order_;
  std::vector<Span> spans_;

  // For each position: bytes that earlier nodes make, and that the backward pass reads, that it keeps, and that the
  // forward pass still needs.
  std::vector<int64_t> read_before_, kept_before_, crossing_;
};

}  // namespace

Stretches choose_stretches(const ir::Values& forward, const std::unordered_set<ir::Value>& read,
                           const std::unordered_set<ir::Value>& kept, int64_t most_bytes) {
  return Cutter(forward, read, kept).choose(most_bytes);
}

}  // namespace burnish::compile
