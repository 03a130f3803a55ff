#include <cstring>

#include "data/tokenizer/stages.h"
#include "data/tokenizer/unicode.h"

namespace burnish::data {
namespace {

std::string from_base64(const Setting& setting) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t pending = 0;
  int bits = 0;
  for (const char digit : std::string_view(setting.text()).substr(0, setting.text().find('='))) {
    const size_t value = kDigits.find(digit);
    if (value == std::string_view::npos) setting.refuse("is not Base64; correct the file");
    pending = pending << 6 | value;
    bits += 6;
    if (bits < 8) continue;
    bits -= 8;
    bytes += static_cast<char>(pending >> bits);
  }
  return bytes;
}

// The size of a double-array trie, the trie, and then the replacements that it points to, each ended by a zero.
class Replacements {
 public:
  explicit Replacements(const Setting& setting) : setting_(setting.place()) {
    const std::string bytes = from_base64(setting);
    uint32_t size = 0;
    bytes.copy(reinterpret_cast<char*>(&size), sizeof size);
    if (size < sizeof(uint32_t) || size % sizeof(uint32_t) != 0 || sizeof size + size > bytes.size()) refuse_damaged();
    units_.resize(size / sizeof(uint32_t));
    std::memcpy(units_.data(), &bytes[sizeof size], size);
    texts_ = bytes.substr(sizeof size + size);
    if (valid_utf8_length(texts_) < texts_.size()) refuse_damaged();
  }

  // That of the shortest key which starts the text, as in Hugging Face's. SentencePiece takes the longest.
  std::optional<std::string_view> find(std::string_view text) const {
    constexpr uint32_t kIsValue = 1U << 31, kHasValue = 1 << 8;
    size_t node = children_of(unit(0));
    for (const unsigned char byte : text) {
      const uint32_t child = unit(node ^ byte);
      if (byte == 0 || (child & (kIsValue | 0xFF)) != byte) break;
      node ^= byte ^ children_of(child);
      if ((child & kHasValue) != 0) return text_at(unit(node) & ~kIsValue);
    }
    return std::nullopt;
  }

 private:
  static size_t children_of(uint32_t unit) { return size_t{unit >> 10} << ((unit & 1 << 9) != 0 ? 8 : 0); }
  uint32_t unit(size_t index) const { return index < units_.size() ? units_[index] : 0; }

  std::string_view text_at(size_t offset) const {
    constexpr size_t kLongest = 256;
    if (offset >= texts_.size() || continues_character(texts_[offset])) refuse_damaged();
    const std::string_view text = texts_.c_str() + offset;
    if (text.size() > kLongest) refuse_damaged();
    return text;
  }

  [[noreturn]] void refuse_damaged() const { setting_.refuse("is damaged; copy the file again"); }

  Setting setting_;
  std::vector<uint32_t> units_;
  std::string texts_;
};

}  // namespace

// A short cluster of characters is looked up whole, and any other a character at a time.
Normalizer read_precompiled(const Setting& setting) {
  if (setting.text_or("").empty()) return [](AlignedText text) { return text; };
  return [replacements = std::make_shared<const Replacements>(setting)](const AlignedText& text) {
    constexpr size_t kLongestCluster = 5;
    AlignedText result;
    const auto replace = [&](Stretch part) {
      const auto found = replacements->find(text.text(part));
      if (found) result.append(*found, text, part);
      return found.has_value();
    };
    for (Stretch cluster; cluster.end < text.size();) {
      cluster = {cluster.end, cluster.end + grapheme_length(text.text().substr(cluster.end))};
      if (cluster.size() <= kLongestCluster && replace(cluster)) continue;
      for_each_character(text.text(cluster), [&](char32_t, Stretch within) {
        const Stretch character{cluster.begin + within.begin, cluster.begin + within.end};
        if (character == cluster || !replace(character)) result.copy(text, character);
      });
    }
    return result;
  };
}

}  // namespace burnish::data
