#include "backend/cpu/kernels.h"
#include "graph/reference.h"

namespace burnish::cpu {
namespace {
class Decomposed final : public Kernel {
 public:
  explicit Decomposed(KernelRequest request) : request_(std::move(request)) {}
  std::string_view implementation() const override { return "reference"; }
  void launch(const Arguments& arguments) const override {
    Arrays inputs;
    for (size_t i = 0; i < request_.inputs.size(); ++i) {
      inputs.push_back(Array::borrow(request_.inputs[i].type(), arguments.inputs[i]));
    }
    const Arrays outputs = ir::evaluate(*request_.op, inputs);
    for (size_t i = 0; i < outputs.size(); ++i)
      std::memmove(arguments.outputs[i], outputs[i].data(), outputs[i].bytes());
  }

 private:
  KernelRequest request_;
};
KernelPtr slow(const KernelRequest& r) { return all_dense(r) ? std::make_unique<Decomposed>(r) : nullptr; }
}  // namespace
KernelPtr make_map(const KernelRequest& r) { return slow(r); }
KernelPtr make_reduce(const KernelRequest& r) { return slow(r); }
KernelPtr make_matmul(const KernelRequest& r) { return slow(r); }
KernelPtr make_convolution(const KernelRequest& r) { return slow(r); }
KernelPtr make_pooling(const KernelRequest& r) { return slow(r); }
KernelPtr make_softmax(const KernelRequest& r) { return slow(r); }
KernelPtr make_layer_norm(const KernelRequest& r) { return slow(r); }
KernelPtr make_adam(const KernelRequest& r) { return slow(r); }
}  // namespace burnish::cpu
