#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>

#include "support/output_file.h"

namespace assay {

/// Streams JSON without building a tree, which would be several times the size of a large log and as much slower.
/// It escapes "<", so its output is also safe inside a script element.
class JsonWriter {
 public:
  explicit JsonWriter(Sink sink) : sink_(std::move(sink)) {}

  JsonWriter& key(std::string_view name) {
    open('"');
    put(name);
    put("\":");
    return *this;
  }
  JsonWriter& open(char bracket) {
    separate();
    put({&bracket, 1});
    return *this;
  }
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
  void separate() {
    if (std::exchange(needs_comma_, false)) put(",");
  }

  // Inline, and not std::string's append: most pieces are a few bytes long, and a call costs more than they do.
  void put(std::string_view piece) {
    if (piece.size() > buffer_.size() - used_) {
      flush();
      sink_(piece);
    } else if (!piece.empty()) {
      std::memcpy(&buffer_[used_], piece.data(), piece.size());
      used_ += piece.size();
    }
  }

  Sink sink_;
  std::array<char, 1 << 16> buffer_;
  size_t used_ = 0;
  bool needs_comma_ = false;
};

}  // namespace assay
