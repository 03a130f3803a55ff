#pragma once

#include "backend/cpu/kernels.h"
#include "backend/cpu/simd/finish.h"
#include "backend/fused_ops.h"

namespace burnish::cpu {

/// The request's op, looking through an epilogue.
template <class T>
const T& product_as(const KernelRequest& request) {
  const auto* fused = op_as<backend::WithEpilogue>(request);
  return dynamic_cast<const T&>(fused != nullptr ? *fused->product : *request.op);
}

/// A kernel that may have an epilogue.
class ProductKernel : public Kernel {
 public:
  bool may_overwrite(size_t, size_t input) const final {
    return epilogue_.addend && input == epilogue_.addend_position();
  }

 protected:
  explicit ProductKernel(const KernelRequest& request) {
    if (const auto* fused = op_as<backend::WithEpilogue>(request)) epilogue_ = fused->epilogue;
  }

  simd::Finish finish_for(const Arguments& arguments) const {
    using Limit = backend::Epilogue::Limit;
    return {epilogue_.bias ? arguments.in(backend::Epilogue::kBiasPosition) : nullptr,
            epilogue_.addend ? arguments.in(epilogue_.addend_position()) : nullptr,
            epilogue_.limit == Limit::Gate ? arguments.in(epilogue_.gate_position()) : nullptr,
            epilogue_.limit == Limit::Clamp,
            epilogue_.low,
            epilogue_.high};
  }

 private:
  backend::Epilogue epilogue_;
};

/// How many of the request's threads are worth waking for this many multiplications.
inline int threads_for_product(const KernelRequest& request, int64_t multiplications) {
  constexpr int64_t kMultiplicationsPerElement = 6;
  return threads_for(request, multiplications / kMultiplicationsPerElement);
}

}  // namespace burnish::cpu
