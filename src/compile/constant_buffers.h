#pragma once

#include <unordered_map>

#include "compile/plan.h"

namespace burnish::compile {

/// The contents of a plan's buffers that depend on constants alone, such as a weight that is dequantised.
///
/// Each is known by how it is derived: the op, its operands' layouts, and their derivations in turn. So all plans of
/// the process that derive the same thing from the same arrays share one result, which lives as long as one of them
/// does. A result is computed only when it is asked for and no plan has it.
class ConstantBuffers {
 public:
  void add_array(size_t buffer, const Array& array);

  /// The launch's outputs. Its operands must all have been added.
  void add_results(Launch launch);

  bool has(size_t buffer) const { return slots_.contains(buffer); }

  /// In host memory. Rejects what the launches behind it reject.
  std::shared_ptr<void> contents(size_t buffer);

  struct Derivation;

 private:
  struct Slot {
    std::shared_ptr<const Derivation> derivation;  // null for an array
    size_t launch = 0, output = 0, bytes = 0;
    std::shared_ptr<void> memory;  // null until it is found or computed
    bool was_asked_for = false;
  };

  bool find(size_t buffer);
  void compute(const Launch& launch);
  void drop_intermediates();

  std::unordered_map<size_t, Slot> slots_;
  std::vector<Launch> launches_;
  std::vector<size_t> computed_;
  size_t computed_bytes_ = 0;
};

}  // namespace burnish::compile
