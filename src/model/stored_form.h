#pragma once

#include "graph/node.h"

namespace burnish::model {

/// How a weight is kept between steps: in the axis order that its kernels read, and in at least float32.
class StoredForm {
 public:
  /// As it was given.
  explicit StoredForm(const Type& given);

  /// Takes the order of a transpose, if that is all that reads the weight. `readers` has a null for each output.
  void adapt_to(const std::vector<const ir::Node*>& readers);

  Array store(const Array& given) const;

  /// In the given order, but not rounded. It shares the bytes if the order is the same.
  Array in_given_order(const Array& stored) const;

  /// In the given order and dtype. It shares the bytes if both are the same.
  Array restore(const Array& stored) const;
  ir::Value restore(const ir::Value& stored) const;

 private:
  DType given_dtype_;
  Axes order_;
};

}  // namespace burnish::model
