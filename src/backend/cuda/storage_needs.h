#pragma once

#include "backend/cuda/device_ops.h"

namespace burnish::cuda {

/// How a node treats the storage of its float32 operands under `--precision bf16`.
enum class StorageRole : uint8_t {
  Wide,     // it knows only float32
  View,     // it has no storage of its own
  Move,     // its operands and its result are stored alike
  Map,      // it reads and writes either, or both
  Mixed,    // it reads either, and writes either
  Product,  // its factors are bfloat16
};
StorageRole storage_role_of(const ir::Node& node);

/// True for a product's operands that must be bfloat16.
bool is_factor(const ir::Node& product, size_t position);

/// What the readers of a float32 value ask of it.
struct StorageNeeds {
  bool narrow = false;  // a product reads it
  bool wide = false;    // something else does, and takes float32 if it can
  bool is_output = false;
  bool feeds_product = false;  // however indirectly

  bool is_only_narrow() const { return narrow && !wide; }

  /// Weight gradients and results keep all their digits.
  bool may_be_rounded() const { return feeds_product && !is_output; }
};
std::unordered_map<ir::Value, StorageNeeds> storage_needs_in(const ir::Values& outputs);

/// For each result of a map with one repeat, whether it is stored in bfloat16 alone. `is_rounded` says so of operands.
std::vector<bool> rounded_results_of(const ir::NodePtr& map, const std::function<bool(const ir::Value&)>& is_rounded,
                                     const std::vector<StorageNeeds>& needs);

}  // namespace burnish::cuda
