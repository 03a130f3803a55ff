#pragma once

#include <string>
#include <string_view>

#include "data/formats/arrow_interface.h"

namespace burnish::data {

enum class ArrowKind : uint8_t { Null, Integer, Real, Text, Bytes, List, Struct, Other };

/// Of the values themselves, where a dictionary holds them.
ArrowKind kind_of(const ArrowSchema& schema);

/// One element of an Arrow array.
class ArrowCell {
 public:
  ArrowCell(const ArrowSchema& schema, const ArrowArray& array, int64_t index);

  ArrowKind kind() const { return kind_of(*schema_); }
  bool is_null() const { return is_null_; }

  double number() const;

  /// Of text or bytes.
  std::string_view bytes() const;

  /// A number or a text, as a CSV file would have it. Empty for null and NaN.
  std::string text() const;

  /// Anything, as JSON. Bytes become null.
  std::string json() const;

  /// A list's items, or a struct's fields.
  int64_t size() const;
  ArrowCell operator[](int64_t position) const;
  std::string_view name_of(int64_t field) const { return schema_->children[field]->name; }

 private:
  template <class Stored>
  Stored stored(int64_t buffer, int64_t index) const;
  int64_t integer() const;
  int64_t offset_at(int64_t index) const;

  const ArrowSchema* schema_;
  const ArrowArray* array_;
  std::string_view format_;
  int64_t index_;  // with the array's offset
  bool is_null_;
};

}  // namespace burnish::data
