#include "compile/scan_kernel.h"

#include <algorithm>

#include "compile/plan.h"
#include "core/memory.h"
#include "graph/leaves.h"

namespace burnish::compile {
namespace {

class ScanKernel final : public backend::Kernel {
 public:
  ScanKernel(const ir::Scan& scan, Plan body)
      : body_(std::move(body)),
        carries_(scan.carries),
        operands_(scan.body.inputs.size()),
        length_(scan.length),
        reversed_(scan.reversed),
        scratch_bytes_(body_.arena_bytes) {
    for (size_t i = 0; i < carries_ + scan.sequences; ++i) input_bytes_.push_back(scan.body.inputs[i].type().bytes());
    for (const Type& type : body_.outputs) output_bytes_.push_back(type.bytes());
    for (size_t i = 0; i < carries_; ++i) {
      spares_.push_back(scratch_bytes_);
      scratch_bytes_ += round_up(static_cast<int64_t>(input_bytes_[i]), kAlignment);
    }
  }

  std::string_view implementation() const override { return "replay"; }
  size_t scratch_bytes() const override { return scratch_bytes_; }

  void launch(const backend::Arguments& arguments) const override {
    std::vector<void*> inputs(arguments.inputs, arguments.inputs + operands_);
    std::vector<void*> outputs(output_bytes_.size());
    for (int64_t step = 0; step < length_; ++step) {
      const int64_t row = reversed_ ? length_ - 1 - step : step;
      // Carries alternate between a spare and the result, so that the last lands in the result.
      const bool uses_spares = (length_ - step) % 2 == 0;
      for (size_t i = 0; i < carries_; ++i) {
        outputs[i] = uses_spares ? static_cast<std::byte*>(arguments.scratch) + spares_[i] : arguments.outputs[i];
      }
      for (size_t i = carries_; i < input_bytes_.size(); ++i) {
        inputs[i] = static_cast<std::byte*>(arguments.inputs[i]) + row * input_bytes_[i];
      }
      for (size_t i = carries_; i < outputs.size(); ++i)
        outputs[i] = arguments.out<std::byte>(i) + row * output_bytes_[i];
      body_.run(inputs.data(), outputs.data(), arguments.scratch);
      std::copy_n(outputs.begin(), carries_, inputs.begin());
    }
  }

 private:
  Plan body_;
  size_t carries_, operands_;
  int64_t length_;
  bool reversed_;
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
    if (!operand.layout.is_dense()) return nullptr;
    if (i >= scan.carries + scan.sequences && operand.constant) {
      arguments[i] = ir::constant(Array(operand.type(), std::const_pointer_cast<void>(operand.constant)));
    }
  }
  const ir::Graph body{scan.body.inputs, ir::call(scan.body, arguments)};
  return std::make_unique<ScanKernel>(scan, make_plan(body, backend, {request.threads}));
}

}  // namespace burnish::compile
