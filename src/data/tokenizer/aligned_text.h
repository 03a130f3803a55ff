#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace burnish::data {

/// A range of bytes in a text.
struct Stretch {
  size_t begin = 0, end = 0;

  size_t size() const { return end - begin; }
  bool operator==(const Stretch&) const = default;
};

/// A text as a tokenizer's stages rewrite it. It can keep track of where in the original each of its bytes came from.
class AlignedText {
 public:
  AlignedText() = default;

  /// A part of `original`.
  AlignedText(std::string_view original, Stretch part, bool keeps_origins);

  std::string_view text() const { return text_; }
  std::string_view text(Stretch part) const { return text().substr(part.begin, part.size()); }
  size_t size() const { return text_.size(); }
  Stretch whole() const { return {0, text_.size()}; }
  bool has_origins() const { return !origins_.empty(); }

  /// The part of the original that a part of this came from. An empty part has that of the byte beside it.
  Stretch origin(Stretch part) const;

  /// Appends a part of `source` as it is.
  void copy(const AlignedText& source, Stretch part);

  /// Appends bytes that stand for a part of `source`.
  void append(std::string_view bytes, const AlignedText& source, Stretch part) {
    text_ += bytes;
    if (source.has_origins()) origins_.resize(text_.size(), source.origin(part));
  }

 private:
  std::string text_;
  std::vector<Stretch> origins_;  // one for each byte, or none
};

}  // namespace burnish::data
