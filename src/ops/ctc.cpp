#include "ops/ctc.h"

#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "graph/builder.h"
#include "ops/vectors.h"

namespace burnish::ir {
namespace {

double log_add(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == -INFINITY ? a : a + std::log1p(std::exp(b - a));
}

// One sample's alignments, in log space. The states are the labels, at odd places, with a blank around each.
class Lattice {
 public:
  Lattice(const Arrays& inputs, int64_t sample, CtcAlphabet alphabet)
      : scores_(inputs[0].rows(sample, 1)),
        labels_(inputs[1].rows(sample, 1).to_vector<int64_t>()),
        frames_(inputs[2].get<int64_t>(sample)),
        width_(std::ssize(labels_) + 1) {
    const auto length = inputs[3].get<int64_t>(sample);
    if (frames_ < 0 || frames_ > scores_.shape()[1] || length < 0 || length >= width_) {
      reject("CTC was given the lengths {} and {} for a sample of {} frames and {} labels", frames_, length,
             scores_.shape()[1], labels_.size());
    }
    labels_.resize(length);
    for (const int64_t label : labels_) {
      if (label < 0 || label >= alphabet.symbols || label == alphabet.blank)
        reject("CTC's labels are from 0 to {} without the blank, {}, and one is {}", alphabet.symbols - 1,
               alphabet.blank, label);
    }
    states_ = 2 * length + 1;
    run_forward();
  }

  double log_likelihood() const {
    const double* last = &forward_[frames_ * states_];
    return states_ == 1 ? last[0] : log_add(last[states_ - 1], last[states_ - 2]);
  }

  // Each state hands its share of all alignments back to those before it. The shares are minus the gradient.
  std::vector<double> gradient() const {
    std::vector<double> result(scores_.size());
    const double total = log_likelihood();
    if (total == -INFINITY) return result;
    std::vector<double> shares(states_);
    for (int64_t state = std::max<int64_t>(states_ - 2, 0); state < states_; ++state)
      shares[state] = std::exp(forward_[frames_ * states_ + state] - total);
    for (int64_t frame = frames_ - 1; frame >= 0; --frame) {
      const double* before = &forward_[frame * states_];
      std::vector<double> earlier(states_);
      for (int64_t state = 0; state < states_; ++state) {
        if (shares[state] == 0) continue;
        result[place_of(frame, state)] -= shares[state];
        const double arriving = arriving_at(before, state);
        for (int64_t source = first_source(state); source <= state; ++source)
          earlier[source] += shares[state] * std::exp(before[source] - arriving);
      }
      shares = std::move(earlier);
    }
    return result;
  }

 private:
  int64_t place_of(int64_t frame, int64_t state) const { return frame * width_ + (state % 2 == 0 ? 0 : 1 + state / 2); }

  // A blank may be skipped, except between equal labels.
  int64_t first_source(int64_t state) const {
    const bool skips = state % 2 == 1 && state > 1 && labels_[state / 2] != labels_[state / 2 - 1];
    return std::max<int64_t>(state - (skips ? 2 : 1), 0);
  }

  double arriving_at(const double* before, int64_t state) const {
    double sum = before[state];
    for (int64_t source = first_source(state); source < state; ++source) sum = log_add(sum, before[source]);
    return sum;
  }

  // Row 0 is before the first frame, where all is in the first blank.
  void run_forward() {
    forward_.assign((frames_ + 1) * states_, -INFINITY);
    forward_[0] = 0;
    for (int64_t frame = 0; frame < frames_; ++frame) {
      for (int64_t state = 0; state < states_; ++state) {
        forward_[(frame + 1) * states_ + state] =
            arriving_at(&forward_[frame * states_], state) + scores_.get<double>(place_of(frame, state));
      }
    }
  }

  Array scores_;
  std::vector<int64_t> labels_;
  int64_t frames_, width_, states_ = 1;
  std::vector<double> forward_;
};

}  // namespace

std::string CtcOp::attributes() const { return fmt::format("blank {} of {}", alphabet.blank, alphabet.symbols); }

void CtcGradient::evaluate(const Arrays& inputs, const Arrays& outputs) const {
  for (int64_t sample = 0, next = 0; sample < inputs[0].shape()[0]; ++sample) {
    for (const double slope : Lattice(inputs, sample, alphabet).gradient()) outputs[0].set(next++, slope);
  }
}

Values CtcGradient::jvp(const Values&, const Values&, const Values&) const {
  reject("the CTC loss has no second derivative; take the first alone");
}

void CtcLoss::evaluate(const Arrays& inputs, const Arrays& outputs) const {
  for (int64_t sample = 0; sample < outputs[0].size(); ++sample)
    outputs[0].set(sample, -Lattice(inputs, sample, alphabet).log_likelihood());
}

Values CtcLoss::jvp(const Values& inputs, const Values&, const Values& tangents) const {
  return {sum(scale(tangents[0], make<CtcGradient>(inputs, alphabet)), {1, 2})};
}

// Only the scores of a sample's own labels are taken out, so the lattice's cost does not grow with the alphabet.
Value ctc(const Value& log_probabilities, const Value& targets, const Value& frames, const Value& lengths,
          int64_t blank) {
  const Value& x = log_probabilities;
  if (x.rank() != 3 || !is_float(x.dtype()) || targets.rank() != 2 || targets.dim(0) != x.dim(0))
    reject("CTC needs scores for each frame of each sample, and a row of labels for each sample");
  if (!is_integer(targets.dtype()) || !is_integer(frames.dtype()) || !is_integer(lengths.dtype()))
    reject("CTC's labels and lengths must be integers");
  const int64_t samples = x.dim(0), symbols = x.dim(2);
  require_shape(frames, {samples}, "the input lengths");
  require_shape(lengths, {samples}, "the target lengths");
  if (blank < 0 || blank >= symbols) reject("the blank is {}, but there are {} symbols", blank, symbols);
  const Value labels = convert(targets, DType::Int64);
  Value columns = full({DType::Int64, {samples, 1}}, static_cast<double>(blank));
  if (labels.dim(1) > 0) columns = concat({columns, minimum(maximum(labels, 0), static_cast<double>(symbols - 1))}, 1);
  const Value scores =
      take_along_axis(x, broadcast_to(expand_dims(columns, 1), {samples, x.dim(1), columns.dim(1)}), 2);
  return make<CtcLoss>({scores, labels, frames, lengths}, CtcAlphabet{symbols, blank});
}

}  // namespace burnish::ir
