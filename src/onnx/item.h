#pragma once

#include <memory>

#include "graph/node.h"

namespace burnish::importer {

/// What an ONNX value holds while tracing: a tensor, a sequence of them, or neither (an optional with no element).
/// So a sequence's length and an optional's presence are fixed in a traced graph, as shapes are.
struct Item {
  Item() = default;
  Item(ir::Value tensor) : tensor(std::move(tensor)) {}
  explicit Item(ir::Values sequence) : sequence(std::make_shared<const ir::Values>(std::move(sequence))) {}

  explicit operator bool() const { return tensor || sequence; }

  ir::Value tensor;
  std::shared_ptr<const ir::Values> sequence;
};
using Items = std::vector<Item>;

}  // namespace burnish::importer
