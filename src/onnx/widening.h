#pragma once

#include "onnx/description.h"
#include "onnx/item.h"

namespace burnish::importer {

/// Traces a graph whose batch is fixed at `narrow` rows for `wide` rows, by changing the constants that hold the batch
/// size. It guesses where the batch lies from shapes alone, so its result must be checked with numbers.
class Widening {
 public:
  /// `narrow_items` is what each slot held in a trace at the file's own batch size.
  Widening(Items narrow_items, int64_t narrow, int64_t wide)
      : narrow_items_(std::move(narrow_items)), narrow_(narrow), wide_(wide) {}

  /// The node's results, where they are not what its operator would give for `inputs`. Else it may change those.
  Items adjust(const NodeDef& node, Items& inputs) const;

 private:
  /// The axis of a value that has grown with the batch.
  std::optional<size_t> batch_axis(const Name& name, const Item& item) const;
  Shape widened(Shape shape, size_t axis) const;
  Items reshape(const NodeDef& node, const Item& input) const;
  void spread_constants(const NodeDef& node, Items& inputs, size_t first, size_t last, size_t axis) const;

  Items narrow_items_;
  int64_t narrow_, wide_;
};

}  // namespace burnish::importer
