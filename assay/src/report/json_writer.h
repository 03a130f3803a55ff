#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "support/files.h"

namespace assay {

/// Streams JSON without building a tree, which would be several times the size of a large log and as much slower.
/// It escapes "<", so its output is also safe inside a script element.
class JsonWriter {
 public:
  explicit JsonWriter(Sink sink) : sink_(std::move(sink)) {}

  JsonWriter& key(std::string_view name);
  JsonWriter& open(char bracket);
  JsonWriter& close(char bracket);
  JsonWriter& text(std::string_view value);
  JsonWriter& integer(std::optional<int64_t> value);
  JsonWriter& number(std::optional<double> value);
  JsonWriter& instant(std::optional<double> value);
  JsonWriter& literal(std::string_view spelling);
  JsonWriter& null() { return literal("null"); }

  /// Puts the next value on a new line.
  JsonWriter& new_line();
  void flush();

 private:
  void separate();

  Sink sink_;
  std::string buffer_;
  bool needs_comma_ = false;
};

}  // namespace assay
