#include "onnx/operators/procedure.h"

#include <atomic>

#include "graph/views.h"

namespace burnish::importer {
namespace {

std::atomic<uint64_t> procedures_made{0};

class ProcedureOp final : public ir::Op {
 public:
  ProcedureOp(std::string name, Types results, Procedure procedure, bool is_by_rows)
      : name_(std::move(name)),
        results_(std::move(results)),
        procedure_(std::move(procedure)),
        is_by_rows_(is_by_rows) {}
  std::string_view name() const override { return name_; }
  std::string attributes() const override { return std::to_string(serial_); }
  Types infer(const Types&) const override { return results_; }
  bool keeps_rows_apart() const override { return is_by_rows_; }

  void evaluate(const Arrays& inputs, const Arrays& outputs) const override {
    for (const Array& output : outputs) std::memset(output.data(), 0, output.bytes());
    procedure_(inputs, outputs);
  }

  ir::Values jvp(const ir::Values&, const ir::Values& outputs, const ir::Values&) const override {
    return ir::Values(outputs.size());
  }

 private:
  std::string name_;
  Types results_;
  Procedure procedure_;
  bool is_by_rows_;
  uint64_t serial_ = ++procedures_made;  // no two are taken for the same function
};

}  // namespace

ir::Values run_procedure(std::string name, const ir::Values& inputs, Types results, Procedure procedure) {
  return ir::apply(
      std::make_shared<const ProcedureOp>(std::move(name), std::move(results), std::move(procedure), false), inputs);
}

ir::Value run_on_rows(std::string name, const ir::Values& inputs, Type result, Procedure procedure) {
  const bool has_rows = !inputs.empty() && inputs[0].rank() > 0;
  return ir::make<ProcedureOp>(inputs, std::move(name), Types{std::move(result)}, std::move(procedure), has_rows);
}

ir::Value run_on_elements(std::string name, ir::Values inputs, DType result, ElementProcedure procedure) {
  Shape shape;
  for (const ir::Value& input : inputs) shape = broadcast_shapes(shape, input.shape());
  for (ir::Value& input : inputs) input = ir::broadcast_to(input, shape);
  const auto each = [procedure = std::move(procedure)](const Arrays& operands, const Arrays& outputs) {
    for (int64_t i = 0; i < outputs[0].size(); ++i) procedure(operands, outputs[0], i);
  };
  return run_on_rows(std::move(name), inputs, {result, shape}, each);
}

}  // namespace burnish::importer
