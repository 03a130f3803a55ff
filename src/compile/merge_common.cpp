#include <array>
#include <memory_resource>
#include <unordered_map>

#include "compile/passes.h"
#include "graph/graph.h"
#include "graph/leaves.h"

namespace burnish::compile {
namespace {

bool is_index_vector(const Array& array) {
  constexpr int64_t kLongest = 1 << 17;
  return array.dtype() == DType::Int64 && array.rank() == 1 && array.size() <= kLongest;
}

}  // namespace

ir::Values merge_common(const ir::Values& outputs) {
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<std::pmr::string, ir::Values> seen(&memory);
  std::pmr::string key;
  return ir::rewrite(outputs, [&](const ir::NodePtr& node, const ir::Values& inputs) -> ir::Values {
    if (node->as<ir::Parameter>() != nullptr) return {};
    key.assign(node->op().name()).append(1, '{');
    // Each layer of a decoder counts the positions afresh for its mask.
    if (const auto* leaf = node->as<ir::Constant>(); leaf != nullptr && is_index_vector(leaf->value)) {
      key.append(1, '\0').append(leaf->value.data<char>(), leaf->value.bytes());
    } else {
      key.append(node->op().attributes()).append(1, '\0');
    }
    for (const ir::Value& input : inputs) {
      const std::array operand{reinterpret_cast<uintptr_t>(input.node().get()), static_cast<uintptr_t>(input.index())};
      key.append(reinterpret_cast<const char*>(operand.data()), sizeof operand);
    }
    ir::Values& first = seen[key];
    if (first.empty()) first = ir::reapply(node, inputs);
    return first;
  });
}

}  // namespace burnish::compile
