#include "onnx/operators/whole_numbers.h"

#include "graph/elementwise.h"
#include "graph/linear.h"

namespace burnish::importer {
namespace {

ir::Value sum_as(const ir::Values& terms, DType dtype) {
  ir::Value total;
  for (const ir::Value& term : terms) total = ir::accumulate(total, ir::convert(term, dtype));
  return total;
}

class WholeNumbers final : public ir::Op {
 public:
  explicit WholeNumbers(DType dtype) : dtype_(dtype) {}
  std::string_view name() const override { return "WholeNumbers"; }
  std::string attributes() const override { return std::string(name_of(dtype_)); }
  Types infer(const Types& inputs) const override { return {{dtype_, inputs[0].shape}}; }
  ir::Values decompose(const ir::Values& inputs) const override { return {sum_as(inputs, dtype_)}; }

 private:
  DType dtype_;
};

}  // namespace

ir::Value whole_numbers(const ir::Values& terms, DType dtype) { return ir::make<WholeNumbers>(terms, dtype); }

ir::Value as_float(const ir::Value& x) {
  return sum_as(x.made_by<WholeNumbers>() != nullptr ? x.node()->inputs() : ir::Values{x}, DType::Float32);
}

}  // namespace burnish::importer
