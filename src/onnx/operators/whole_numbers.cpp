#include "onnx/operators/whole_numbers.h"

#include <ranges>

#include "graph/builder.h"
#include "graph/graph.h"
#include "ops/levels.h"

namespace burnish::importer {
namespace {

// (the floats, their pieces...)
class WholeNumbers final : public ir::Op {
 public:
  explicit WholeNumbers(DType dtype) : dtype_(dtype) {}
  std::string_view name() const override { return "WholeNumbers"; }
  std::string attributes() const override { return std::string(name_of(dtype_)); }
  Types infer(const Types& inputs) const override { return {{dtype_, inputs[0].shape}}; }

  ir::Values decompose(const ir::Values& inputs) const override {
    if (inputs.size() == 1) return {ir::convert(inputs[0], dtype_)};
    // A GPU's library may leave a piece only near its number, and a conversion truncates.
    ir::Value total;
    for (const ir::Value& piece : inputs | std::views::drop(1))
      total = ir::accumulate(total, ir::convert(ir::map(ir::Fn::Round, {piece}), dtype_));
    return {total};
  }

 private:
  DType dtype_;
};

// A quantiser leaves these between its operators, on the integers.
bool only_chooses_elements(const ir::Value& x) {
  if (const auto* pool = x.made_by<ir::MaxPool>()) return x.index() == 0 && ir::always_meets_input(pool->window);
  return x.made_by<ir::View>() != nullptr || x.made_by<ir::Gather>() != nullptr;
}

}  // namespace

ir::Value whole_numbers(const ir::Value& floats, DType dtype, ir::Values pieces) {
  pieces.insert(pieces.begin(), floats);
  return ir::make<WholeNumbers>(std::move(pieces), dtype);
}

ir::Value as_float(const ir::Value& x) {
  constexpr size_t kLongestChain = 32;
  ir::Values chain{x};
  while (chain.size() < kLongestChain && only_chooses_elements(chain.back())) chain.push_back(chain.back().input(0));
  if (chain.back().made_by<WholeNumbers>() == nullptr) return ir::convert(x, DType::Float32);
  ir::Value floats = ir::convert(chain.back().input(0), DType::Float32);
  for (const ir::Value& link : chain | std::views::reverse | std::views::drop(1)) {
    ir::Values operands = link.node()->inputs();
    operands[0] = floats;
    floats = ir::reapply(link.node(), operands)[0];
  }
  return floats;
}

}  // namespace burnish::importer
