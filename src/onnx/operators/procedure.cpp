#include "onnx/operators/procedure.h"

#include <atomic>

namespace burnish::importer {
namespace {

std::atomic<uint64_t> procedures_made{0};

class ProcedureOp final : public ir::Op {
 public:
  ProcedureOp(std::string name, Types results, Procedure procedure)
      : name_(std::move(name)), results_(std::move(results)), procedure_(std::move(procedure)) {}
  std::string_view name() const override { return name_; }
  std::string attributes() const override { return std::to_string(serial_); }
  Types infer(const Types&) const override { return results_; }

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
  uint64_t serial_ = ++procedures_made;  // no two are taken for the same function
};

}  // namespace

ir::Values run_procedure(std::string name, const ir::Values& inputs, Types results, Procedure procedure) {
  return ir::apply(std::make_shared<const ProcedureOp>(std::move(name), std::move(results), std::move(procedure)),
                   inputs);
}

}  // namespace burnish::importer
