#include "compile/scan_kernel.h"

#include <algorithm>

#include "backend/threads.h"
#include "compile/plan.h"
#include "compile/split_recurrence.h"
#include "core/memory.h"
#include "graph/leaves.h"
#include "graph/views.h"

namespace burnish::compile {
namespace {

// The operand as a dense constant, broadcast or transposed, so that plans share it. Absent if it is any other view.
ir::Value as_transposed_constant(const backend::OperandSpec& operand) {
  Layout layout = operand.layout;
  for (size_t axis = 0; axis < layout.shape.size(); ++axis) {
    if (layout.strides[axis] == 0) layout.shape[axis] = std::min<int64_t>(layout.shape[axis], 1);
  }
  Axes order = all_axes(std::ssize(layout.shape));
  if (!layout.is_dense()) {
    std::ranges::stable_sort(order, std::greater(), [&](int64_t axis) { return layout.strides[axis]; });
  }
  const Layout stored = layout.transposed(order);
  if (!stored.is_dense()) return {};
  const Array array({operand.dtype, stored.shape}, std::const_pointer_cast<void>(operand.constant));
  return broadcast_to(transpose(ir::constant(array), inverse_permutation(order)), operand.layout.shape);
}

// Threads that each take a part of the batch never wait for each other, but each reads all the weights at every step.
bool is_worth_splitting_batch(const ir::Scan& scan, int threads) {
  constexpr size_t kCachedBytes = 256 << 10, kMostBytes = 16 << 20;
  constexpr int64_t kRowsToPayForReading = 6, kFewestMultiplications = 1 << 18;
  if (threads == 1 || scan.carries == 0 || scan.body.inputs[0].rank() == 0) return false;
  size_t bytes = 0;
  for (size_t i = scan.carries + scan.sequences; i < scan.body.inputs.size(); ++i)
    bytes += scan.body.inputs[i].type().bytes();
  const int64_t rows = scan.body.inputs[0].dim(0) / threads;
  return rows * scan.length * static_cast<int64_t>(bytes / sizeof(float)) >= kFewestMultiplications &&
         bytes <= (rows >= kRowsToPayForReading ? kMostBytes : kCachedBytes);
}

// Each lane takes some steps of a loop that carries nothing, or else a part of the batch through all steps.
class ScanKernel final : public NestedKernel {
 public:
  ScanKernel(const ir::Scan& scan, Plan body, int lanes)
      : body_(std::move(body)),
        carries_(scan.carries),
        operands_(scan.body.inputs.size()),
        length_(scan.length),
        reversed_(scan.reversed),
        lanes_(lanes),
        scratch_bytes_(body_.arena_bytes * lanes) {
    for (size_t i = 0; i < carries_ + scan.sequences; ++i) input_bytes_.push_back(scan.body.inputs[i].type().bytes());
    for (const ir::Value& output : scan.body.outputs) output_bytes_.push_back(output.type().bytes());
    for (size_t i = 0; i < carries_; ++i) {
      spares_.push_back(scratch_bytes_);
      scratch_bytes_ += round_up(static_cast<int64_t>(input_bytes_[i]), kAlignment);
    }
  }

  std::string_view implementation() const override { return "replay"; }
  size_t scratch_bytes() const override { return scratch_bytes_; }
  bool is_recordable() const override {
    return std::ranges::all_of(body_.launches, [](const Launch& launch) { return launch.kernel->is_recordable(); });
  }

  void run(const backend::Arguments& arguments, const LaunchHook& hook) const override {
    if (carries_ > 0) return backend::parallel(lanes_, [&](int lane) { run_steps(arguments, hook, 0, length_, lane); });
    backend::parallel_ranges(
        lanes_, length_, [&](int64_t begin, int64_t end, int lane) { run_steps(arguments, hook, begin, end, lane); });
  }

 private:
  void run_steps(const backend::Arguments& arguments, const LaunchHook& hook, int64_t begin, int64_t end,
                 int lane) const {
    auto* scratch = static_cast<std::byte*>(arguments.scratch);
    // The lane's part of a row.
    const auto within = [&](void* rows, size_t bytes, int64_t row) {
      return static_cast<std::byte*>(rows) + row * bytes + (carries_ > 0 ? bytes / lanes_ * lane : 0);
    };
    std::vector<void*> inputs(arguments.inputs, arguments.inputs + operands_);
    std::vector<void*> outputs(output_bytes_.size());
    for (size_t i = 0; i < carries_; ++i) inputs[i] = within(inputs[i], input_bytes_[i], 0);
    for (int64_t step = begin; step < end; ++step) {
      const int64_t row = reversed_ ? length_ - 1 - step : step;
      // Carries alternate between a spare and the result, so that the last lands in the result.
      const bool uses_spares = (length_ - step) % 2 == 0;
      for (size_t i = 0; i < carries_; ++i)
        outputs[i] = within(uses_spares ? scratch + spares_[i] : arguments.outputs[i], output_bytes_[i], 0);
      for (size_t i = carries_; i < input_bytes_.size(); ++i)
        inputs[i] = within(arguments.inputs[i], input_bytes_[i], row);
      for (size_t i = carries_; i < outputs.size(); ++i)
        outputs[i] = within(arguments.outputs[i], output_bytes_[i], row);
      body_.run(inputs.data(), outputs.data(), scratch + lane * body_.arena_bytes, hook);
      std::copy_n(outputs.begin(), carries_, inputs.begin());
    }
  }

  Plan body_;
  size_t carries_, operands_;
  int64_t length_;
  bool reversed_;
  int lanes_;
  size_t scratch_bytes_;
  std::vector<size_t> input_bytes_, output_bytes_, spares_;
};

}  // namespace

backend::KernelPtr make_scan_kernel(const ir::Scan& scan, const backend::KernelRequest& request,
                                    const backend::Backend& backend) {
  // Fixed weights become constants of the body, so that they are packed once.
  ir::Values arguments = scan.body.inputs;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const backend::OperandSpec& operand = request.inputs[i];
    const bool is_fixed = i >= scan.carries + scan.sequences && operand.constant;
    const bool is_aligned =
        backend.device() == nullptr || operand.alignment >= backend::alignment_of(operand.type().bytes());
    if (const ir::Value view = is_fixed ? as_transposed_constant(operand) : ir::Value()) {
      arguments[i] = view;
    } else if (!operand.layout.is_dense() || !is_aligned) {
      return nullptr;
    }
  }
  const ir::Graph body{scan.body.inputs, ir::call(scan.body, arguments)};
  if (backend.device() == nullptr && is_worth_splitting_batch(scan, request.threads)) {
    if (const auto part = body_for_part_of_batch(scan, body, request.threads))
      return std::make_unique<ScanKernel>(scan, make_plan(*part, backend, {1}), request.threads);
  }
  // Steps that carry nothing are independent, so each thread can take its own if they share out evenly.
  const bool is_even = scan.length % request.threads == 0 || scan.length >= 8 * request.threads;
  const int lanes = scan.carries == 0 && is_even && backend.device() == nullptr ? request.threads : 1;
  return std::make_unique<ScanKernel>(scan, make_plan(body, backend, {request.threads / lanes}), lanes);
}

}  // namespace burnish::compile
