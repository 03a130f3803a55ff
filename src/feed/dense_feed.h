#pragma once

#include "data/column.h"
#include "feed/batch.h"

namespace burnish::feed {

/// A column of numbers as a model takes it: converted to a dtype, and in a given shape of the same size.
class DenseFeed {
 public:
  DenseFeed(data::Dense numbers, Type type);

  /// The same, but rejects a value that the conversion would change by more than rounding.
  static DenseFeed checked(const data::Column& column, const data::Dense& numbers, const Type& type);

  const Type& type() const { return type_; }
  bool streams() const { return numbers_.streams(); }

  /// Every row. It shares the column's memory where nothing has to change.
  Array whole() const;

  Array gather(Samples rows, Scratch& scratch) const;

 private:
  void convert(const Array& stored, const Array& converted) const;

  data::Dense numbers_;
  Type type_;
};

}  // namespace burnish::feed
