#include "ops/ctc.h"

#include <fmt/format.h>

#include "backend/cuda/kernels.h"

// A block takes a sample, and its threads share the states of one frame after another. The states are the labels, at
// odd places, with a blank around each. Log-probabilities are kept in 64 bits, as on the CPU.
namespace burnish::cuda {
namespace {

// Row r of `before` has the log-probability of being in each state after r frames.
constexpr const char* kCtcForward = R"(  const int sample = blockIdx.x, t = threadIdx.x, team = blockDim.x;
  const i64* labels = targets + sample * (width.value - 1);
  const i64 given_frames = frame_counts[sample], length = lengths[sample];
  bool is_valid = given_frames >= 0 && given_frames <= most_frames && length >= 0 && length < width.value;
  for (int k = 0; is_valid && k < length; ++k) is_valid = labels[k] >= 0 && labels[k] < symbols && labels[k] != blank;
  if (!is_valid && t == 0) report_fault(sample, fault, site);
  const int frames = is_valid ? (int)given_frames : 0, states = is_valid ? 2 * (int)length + 1 : 1;
  const double never = -infinity();
  const auto log_add = [&](double a, double b) {
    const double high = larger(a, b), low = smaller(a, b);
    return low == never ? high : high + log1p(exp(low - high));
  };
  const auto score = [&](int frame, int state) {
    const int at = (sample * most_frames + frame) * width + (state % 2 == 0 ? 0 : 1 + state / 2);
    return (double)$score;
  };
  // A blank may be skipped, except between equal labels.
  const auto skips_to = [&](int state) { return state % 2 == 1 && state > 1 && labels[state / 2] != labels[state / 2 - 1]; };
  const auto row = [&](double* table, int r) { return table + ((i64)sample * (most_frames + 1) + r) * (2 * width.value - 1); };
  for (int state = t; state < states; state += team) row(before, 0)[state] = state == 0 ? 0 : never;
  for (int frame = 0; frame < frames; ++frame) {
    __syncthreads();
    const double* earlier = row(before, frame);
    for (int state = t; state < states; state += team) {
      double sum = earlier[state];
      if (state > 0) sum = log_add(sum, earlier[state - 1]);
      if (skips_to(state)) sum = log_add(sum, earlier[state - 2]);
      row(before, frame + 1)[state] = sum + score(frame, state);
    }
  }
  __syncthreads();
  const double total = log_add(row(before, frames)[states - 1], states > 1 ? row(before, frames)[states - 2] : never);
)";

constexpr const char* kCtcLoss = R"(  const double value = -total;
  if (t == 0) y[sample] = $value;)";

// Row r of `after` has the log-probability of ending well from each state after r frames.
constexpr const char* kCtcGradient =
    R"(  for (int state = t; state < states; state += team) row(after, frames)[state] = state >= states - 2 ? 0 : never;
  for (int frame = frames - 1; frame > 0; --frame) {
    __syncthreads();
    const auto through = [&](int next) { return row(after, frame + 1)[next] + score(frame, next); };
    for (int state = t; state < states; state += team) {
      double sum = through(state);
      if (state + 1 < states) sum = log_add(sum, through(state + 1));
      if (state + 2 < states && skips_to(state + 2)) sum = log_add(sum, through(state + 2));
      row(after, frame)[state] = sum;
    }
  }
  __syncthreads();
  for (int at = t; at < most_frames * width; at += team) {
    const int frame = at / width, column = at % width;
    const int last = frame >= frames || total == never ? -1 : column == 0 ? states - 1 : smaller(2 * column - 1, states - 1);
    double value = 0;
    for (int state = larger(2 * column - 1, 0); state <= last; state += 2) {
      value -= exp(row(before, frame + 1)[state] + row(after, frame + 1)[state] - total);
    }
    y[sample * most_frames * width + at] = $value;
  })";

}  // namespace

bool make_ctc(Program& program, const KernelRequest& request) {
  if (!all_dense(request)) return false;
  const auto [symbols, blank] = dynamic_cast<const ir::CtcOp&>(*request.op).alphabet;
  const bool is_gradient = is_one_of<ir::CtcGradient>(*request.op);
  const auto [dtype, shape] = request.inputs[0].type();
  const int64_t states = 2 * shape[2] - 1;
  const size_t table_bytes = shape[0] * (shape[1] + 1) * states * sizeof(double);
  Code code(is_gradient ? "ctc_gradient" : "ctc");
  code.reads("scores", stored_type(dtype), input(0));
  reads_input(code, "targets", request, 1);
  reads_input(code, "frame_counts", request, 2);
  reads_input(code, "lengths", request, 3);
  code.writes("y", stored_type(dtype), output(0));
  code.writes("before", "double", program.scratch(table_bytes));
  if (is_gradient) code.writes("after", "double", program.scratch(table_bytes));
  code.number("most_frames", shape[1]);
  code.divisor("width", shape[2]);
  code.number("symbols", symbols);
  code.number("blank", blank);
  program.reports_faults(code,
                         fmt::format("CTC takes at most {} frames and {} labels, which are from 0 to {} without the "
                                     "blank, {}; sample {{}} has a length or a label beyond that",
                                     shape[1], shape[2] - 1, symbols - 1, blank));
  code.snippet("score", loaded(dtype, "scores[at]"));
  code.snippet("value", to_store(dtype, converted(DType::Float64, dtype, "value")));
  const auto threads = static_cast<int>(std::min<int64_t>(round_up(states, 32), kBlock));
  program.add(code.for_blocks(shape[0], threads, std::string(kCtcForward) + (is_gradient ? kCtcGradient : kCtcLoss)));
  return true;
}

}  // namespace burnish::cuda
