#include "backend/cpu/kernels.h"

namespace burnish::cpu {
namespace {

// The fallback for rare ops and dtypes: the primitive's own plain loops, on the plan's memory.
class ReferenceKernel final : public Kernel {
 public:
  explicit ReferenceKernel(const KernelRequest& request) : op_(request.op), outputs_(request.outputs) {
    for (const OperandSpec& input : request.inputs) inputs_.push_back(input.type());
  }

  std::string_view implementation() const override { return "reference"; }

  void launch(const Arguments& arguments) const override {
    op_->evaluate(borrow(inputs_, arguments.inputs), borrow(outputs_, arguments.outputs));
  }

 private:
  static Arrays borrow(const Types& types, void* const* pointers) {
    Arrays arrays;
    arrays.reserve(types.size());
    for (size_t i = 0; i < types.size(); ++i) arrays.push_back(Array::borrow(types[i], pointers[i]));
    return arrays;
  }

  ir::OpPtr op_;
  Types inputs_, outputs_;
};

}  // namespace

KernelPtr make_reference(const KernelRequest& request) {
  return all_dense(request) ? std::make_unique<ReferenceKernel>(request) : nullptr;
}

}  // namespace burnish::cpu
