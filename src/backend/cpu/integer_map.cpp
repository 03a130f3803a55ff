#include <functional>

#include "backend/cpu/kernels.h"
#include "backend/threads.h"
#include "graph/elementwise.h"

// Arithmetic on int64 labels and indices, of which a segmenter's loss has one for each pixel.
namespace burnish::cpu {
namespace {

// `Function` takes the last two operands, and Select's condition before them.
template <class Result, class Function, bool kHasCondition = false>
class IntegerMap final : public Kernel {
 public:
  explicit IntegerMap(const KernelRequest& request)
      : size_(request.outputs[0].size()), threads_(threads_for(request, size_ / 2)) {
    for (const OperandSpec& input : request.inputs) steps_.push_back(input.layout.is_uniform() ? 0 : 1);
  }

  std::string_view implementation() const override { return "integers"; }

  void launch(const Arguments& arguments) const override {
    backend::parallel_ranges(threads_, size_, [&](int64_t begin, int64_t end, int) {
      constexpr size_t kFirst = kHasCondition ? 1 : 0;
      const auto* a = arguments.in<int64_t>(kFirst);
      const auto* b = arguments.in<int64_t>(kFirst + 1);
      const auto* condition = arguments.in<uint8_t>(0);
      const int64_t a_step = steps_[kFirst], b_step = steps_[kFirst + 1], condition_step = steps_[0];
      auto* result = arguments.out<Result>();
      for (int64_t i = begin; i < end; ++i) {
        if constexpr (kHasCondition) {
          result[i] = Function()(condition[i * condition_step], a[i * a_step], b[i * b_step]);
        } else {
          result[i] = static_cast<Result>(Function()(a[i * a_step], b[i * b_step]));
        }
      }
    });
  }

 private:
  int64_t size_;
  int threads_;
  Axes steps_;
};

struct ChooseInteger {
  int64_t operator()(uint8_t condition, int64_t a, int64_t b) const { return condition != 0 ? a : b; }
};

}  // namespace

KernelPtr make_integer_map(const KernelRequest& request) {
  const auto is_readable = [](const OperandSpec& input) {
    return input.layout.is_dense() || input.layout.is_uniform();
  };
  if (!std::ranges::all_of(request.inputs, is_readable)) return make_reference(request);
  // Unsigned arithmetic wraps as signed should, with no undefined overflow.
  switch (op_as<ir::Elementwise>(request)->fn) {
    case ir::Fn::Add:
      return std::make_unique<IntegerMap<int64_t, std::plus<uint64_t>>>(request);
    case ir::Fn::Sub:
      return std::make_unique<IntegerMap<int64_t, std::minus<uint64_t>>>(request);
    case ir::Fn::Mul:
      return std::make_unique<IntegerMap<int64_t, std::multiplies<uint64_t>>>(request);
    case ir::Fn::Equal:
      return std::make_unique<IntegerMap<uint8_t, std::equal_to<>>>(request);
    case ir::Fn::Less:
      return std::make_unique<IntegerMap<uint8_t, std::less<>>>(request);
    case ir::Fn::LessEqual:
      return std::make_unique<IntegerMap<uint8_t, std::less_equal<>>>(request);
    case ir::Fn::Select:
      return std::make_unique<IntegerMap<int64_t, ChooseInteger, true>>(request);
    default:
      return make_reference(request);
  }
}

}  // namespace burnish::cpu
