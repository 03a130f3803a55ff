#pragma once

#include <functional>
#include <span>

#include "data/table.h"

namespace burnish::data {

/// Memory for one array at a time, which grows to the largest so far. A copy starts with none of its own.
class Room {
 public:
  Room() = default;
  Room(const Room& /*other*/) {}
  Room(Room&&) = default;
  Room& operator=(Room other) noexcept {
    std::swap(block_, other.block_);
    std::swap(array_, other.array_);
    return *this;
  }
  ~Room() = default;

  /// Uninitialised, and in the place of the last one.
  const Array& take(const Type& type);

  /// The array itself, if it has the dtype already.
  const Array& convert(const Array& array, DType dtype);

 private:
  Array block_, array_;
};

/// A column as a model takes it: converted to a dtype, with each row in a given shape.
class Feed {
 public:
  /// `type` has the column's rows and size. Rejects a value that the conversion would change by more than rounding.
  Feed(Column column, Type type);

  const Column& column() const { return column_; }
  const Type& type() const { return type_; }

  /// Every row. It shares the column's memory where nothing has to change.
  Array whole() const;

  /// The given rows, in memory that the next call reuses. A call for as many rows as the last allocates nothing.
  const Array& gather(std::span<const int64_t> rows);

 private:
  void convert(const Array& stored, const Array& converted) const;

  Column column_;
  Type type_;
  Type stored_batch_, converted_batch_;
  Room stored_, converted_;
};

/// Calls visit(row, value) for each element of a real column, in order, holding only a few rows at a time.
void for_each_value(const Column& column, const std::function<void(int64_t, double)>& visit);

/// Puts `rows` in the order that the seed gives for this epoch, whatever order they were in.
void shuffle(std::span<int64_t> rows, uint64_t seed, uint64_t epoch);

}  // namespace burnish::data
