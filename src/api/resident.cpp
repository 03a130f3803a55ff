#include "api/resident.h"

#include "core/errors.h"
#include "graph/graph.h"
#include "graph/leaves.h"
#include "runtime/transfer.h"

namespace burnish::api {
namespace {

class Resident final : public ir::Op {
 public:
  explicit Resident(Array value) : value(std::move(value)) {}
  std::string_view name() const override { return "Resident"; }
  std::string attributes() const override {
    return fmt::format("{} at {}", to_string(value.type()), value.storage().get());
  }
  Types infer(const Types&) const override { return {value.type()}; }
  void evaluate(const Arrays&, const Arrays& outputs) const override { runtime::transfer(outputs[0], value); }

  const Array value;
};

}  // namespace

ir::Value leaf_of(const Array& array) {
  // A constant would keep the text of strings for good.
  return array.device() == nullptr && array.dtype() != DType::String ? ir::constant(array)
                                                                     : ir::make<Resident>({}, array);
}

Array array_in_leaf(const ir::Value& value) {
  if (const auto* leaf = value.made_by<ir::Constant>()) return leaf->value;
  const auto* leaf = value.made_by<Resident>();
  return leaf != nullptr ? leaf->value : Array();
}

const Device* device_behind(const ir::Values& values) {
  for (const ir::NodePtr& node : ir::topological_order(values)) {
    if (const auto* leaf = node->as<Resident>(); leaf != nullptr && leaf->value.device() != nullptr)
      return leaf->value.device();
  }
  return nullptr;
}

}  // namespace burnish::api
