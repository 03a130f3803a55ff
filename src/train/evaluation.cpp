#include "train/evaluation.h"

#include <algorithm>

#include "core/errors.h"
#include "graph/assembly.h"
#include "graph/reference.h"
#include "train/pieces.h"

namespace burnish::train {
namespace {

class Tally {
 public:
  explicit Tally(int64_t classes) : classes_(classes <= kMostClasses ? classes : 0), confusion_(classes_ * classes_) {}

  void add(const Array& predicted, const Array& truth) {
    for (int64_t i = 0; i < truth.size(); ++i) {
      const int64_t label = truth.data<int64_t>()[i];
      const int64_t guess = predicted.data<int64_t>()[i];
      if (label < 0) continue;
      ++all_;
      right_ += guess == label ? 1 : 0;
      if (label < classes_ && guess < classes_) ++confusion_[label * classes_ + guess];
    }
  }

  void add_up(distributed::Group& replicas) {
    std::vector<double> counts(confusion_.begin(), confusion_.end());
    counts.insert(counts.end(), {static_cast<double>(right_), static_cast<double>(all_)});
    distributed::sum(replicas, counts);
    std::copy(counts.begin(), counts.end() - 2, confusion_.begin());
    right_ = static_cast<int64_t>(counts[confusion_.size()]);
    all_ = static_cast<int64_t>(counts.back());
  }

  double accuracy() const { return static_cast<double>(right_) / static_cast<double>(all_); }
  const std::vector<int64_t>& confusion() const { return confusion_; }

 private:
  static constexpr int64_t kMostClasses = 1000;

  int64_t classes_;
  std::vector<int64_t> confusion_;
  int64_t right_ = 0, all_ = 0;
};

// Batches of text differ in length. Gives `array` with zeros after it on each axis but the first.
Array padded(const Array& array, Shape shape) {
  shape[0] = array.shape()[0];
  if (shape == array.shape()) return array;
  return ir::evaluate(ir::Embed(ir::Region::whole(array.shape()), shape), {array})[0];
}

void pad_alike(Array& joined, Array& piece) {
  if (!joined || joined.rank() != piece.rank() || piece.rank() == 0) return;
  Shape longest = joined.shape();
  for (size_t axis = 1; axis < longest.size(); ++axis) longest[axis] = std::max(longest[axis], piece.shape()[axis]);
  joined = padded(joined, longest);
  piece = padded(piece, longest);
}

// `forward` is traced with `weights` as arguments.
Score score_of(const Objective::Predict& forward, const Arrays& weights, const runtime::Target& target,
               Examples& examples, distributed::Group& replicas) {
  const auto measure = [&](const ir::Values& arguments, ir::Reader& reader) {
    const auto inputs = arguments.begin() + std::ssize(weights);
    const ir::Value output = forward({arguments.begin(), inputs}, {inputs, arguments.end() - 1}, reader)[0];
    ir::Values results = examples.loss().total(output, arguments.back());
    std::ranges::copy(examples.loss().decisions(output, arguments.back()), std::back_inserter(results));
    return results;
  };
  const runtime::Function function(measure, target);
  Arrays arguments = weights;
  Arrays results;
  std::vector<double> totals(2);  // the loss and its count
  Tally tally(examples.loss().classes());
  const auto share = share_of(examples.rows(), examples.piece(), replicas);
  for_each_piece(share, examples.piece(), [&](std::span<const int64_t> rows) {
    const Batch& batch = examples.gather(rows);
    arguments.resize(weights.size());
    arguments.insert(arguments.end(), batch.inputs.begin(), batch.inputs.end());
    arguments.push_back(batch.targets[0]);
    examples.expect(piece_after(rows, share));
    function.run(arguments, results);
    for (size_t i = 0; i < totals.size(); ++i) totals[i] += results[i].get<double>(0);
    if (results.size() > 2) tally.add(results[2], results[3]);
  });
  distributed::sum(replicas, totals);
  if (!any(replicas, results.size() > 2)) return {totals[0] / totals[1], std::nullopt, std::ssize(examples.rows())};
  tally.add_up(replicas);
  return {totals[0] / totals[1], tally.accuracy(), std::ssize(examples.rows()), tally.confusion()};
}

}  // namespace

Score evaluate(const Network& network, Examples& examples) {
  const auto forward = [&](const ir::Values&, const ir::Values& inputs, ir::Reader& reader) {
    return ir::Values{network.predict(inputs, reader)};
  };
  return score_of(forward, {}, network.target, examples, distributed::alone());
}

Score evaluate(const Step& step, const runtime::Target& target, Examples& examples, distributed::Group& replicas) {
  return score_of(std::bind_front(&Step::predict, &step), step.stored_weights(), target, examples, replicas);
}

Arrays predict(const Network& network, const runtime::Function& inference, Inputs& inputs, int64_t batch_size) {
  if (inputs.go_whole(batch_size)) return inference(inputs.whole());
  Arrays batch;
  Arrays pieces;
  Arrays joined(network.file->outputs().size());
  const std::vector<int64_t> all_rows = all_axes(inputs.rows());
  for_each_piece(all_rows, inputs.piece_for(batch_size), [&](std::span<const int64_t> rows) {
    inputs.gather(rows, batch);
    inputs.expect(piece_after(rows, all_rows));
    inference.run(batch, pieces);
    for (size_t i = 0; i < joined.size(); ++i) {
      if (inputs.takes_tokens()) pad_alike(joined[i], pieces[i]);
      join_rows(joined[i], pieces[i], rows, inputs.rows(), "the output '" + network.file->outputs()[i].name + "'");
    }
  });
  return joined;
}

void join_rows(Array& joined, const Array& piece, std::span<const int64_t> rows, int64_t all_rows,
               const std::string& what) {
  const int64_t count = std::ssize(rows);
  if (count == all_rows) {
    joined = piece;
    return;
  }
  Type type = piece.type();
  const bool has_rows = type.rank() > 0 && type.shape[0] == count;
  if (has_rows) type.shape[0] = all_rows;
  if (!has_rows || (joined && joined.type() != type)) {
    reject("{} is {} for a batch of {}, so batches cannot be joined; feed the arrays whole, with no batch size", what,
           to_string(piece.type()), count);
  }
  if (!joined) joined = Array::uninitialized(type);
  joined.rows(rows[0], count).assign(piece);
}

}  // namespace burnish::train
