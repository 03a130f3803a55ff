#include "data/tokenizer/aligned_text.h"

#include <algorithm>

#include "data/tokenizer/unicode.h"

namespace burnish::data {

AlignedText::AlignedText(std::string_view original, Stretch part, bool keeps_origins)
    : text_(original.substr(part.begin, part.size())) {
  if (!keeps_origins) return;
  for_each_character(text_, [&](char32_t, Stretch character) {
    origins_.resize(character.end, {part.begin + character.begin, part.begin + character.end});
  });
}

Stretch AlignedText::origin(Stretch part) const {
  const size_t first = std::min(part.begin, origins_.size() - 1);
  return {origins_[first].begin, origins_[std::max(part.end, first + 1) - 1].end};
}

void AlignedText::copy(const AlignedText& source, Stretch part) {
  text_ += source.text(part);
  if (!source.has_origins()) return;
  const Stretch* origins = source.origins_.data();
  origins_.insert(origins_.end(), origins + part.begin, origins + part.end);
}

}  // namespace burnish::data
