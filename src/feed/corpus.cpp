#include "feed/corpus.h"

#include <algorithm>
#include <array>

#include "core/errors.h"
#include "data/bytes.h"
#include "data/spool.h"
#include "data/text.h"
#include "data/tokenizer/unicode.h"

namespace burnish::feed {
namespace {

constexpr size_t kPieceBytes = size_t{64} << 10;

// Where the next piece ends. No token spans the gap before a space that has a word on each side.
size_t piece_end(std::string_view text) {
  if (text.size() <= kPieceBytes) return text.size();
  const auto is_visible = [](unsigned char byte) { return byte > ' '; };
  for (const char gap : {' ', '\n'}) {
    for (size_t end = kPieceBytes - 1; end > kPieceBytes / 2; --end) {
      const bool follows_word = is_visible(text[end - 1]) && text[end - 1] != '>';  // which may end a special token
      if (text[end] == gap && follows_word && is_visible(text[end + 1])) return end;
    }
  }
  size_t end = kPieceBytes;
  while (end > kPieceBytes / 2 && data::continues_character(text[end])) --end;
  return end;
}

// A file from Windows then gives the same tokens.
std::string with_plain_line_ends(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (!text.substr(i).starts_with("\r\n")) plain += text[i];
  }
  return plain;
}

}  // namespace

void tokenize_corpus(const Array& text, const data::Tokenizer& tokenizer,
                     const std::function<void(const data::TokenIds&)>& take) {
  data::Scan scan(text);
  for (std::string_view rest = data::text_of(text); !rest.empty(); scan.reach(std::to_address(rest.begin()))) {
    size_t end = piece_end(rest);
    if (end < rest.size() && rest[end - 1] == '\r') --end;
    take(tokenizer.encode(with_plain_line_ends(rest.substr(0, end))));
    rest.remove_prefix(end);
  }
}

data::Column lines_of(const Array& text, const std::string& path) {
  using Place = std::array<int64_t, 3>;  // a line's offset, size and number
  data::Spool places;
  data::Scan scan(text);
  std::string_view rest = data::text_of(text);
  for (int64_t number = 1; !rest.empty(); ++number, scan.reach(std::to_address(rest.begin()))) {
    const std::string_view line = data::take_line(rest);
    if (!data::trimmed(line).empty()) places.add(Place{line.data() - text.data<char>(), std::ssize(line), number});
  }
  const auto rows = places.size() / static_cast<int64_t>(sizeof(Place));
  if (rows == 0) reject("{}: it holds no text; give a file with text in it", path);
  const auto place_of = [all = places.finish()](int64_t row) {
    Place place{};
    data::copy_bytes(all, row * sizeof place, sizeof place, place.data());
    return place;
  };
  const auto line_at = [=](int64_t row) { return data::text_at(text, place_of(row)[0], place_of(row)[1]); };
  return {"text", path, data::Text{rows, line_at}, [=](int64_t row) { return place_of(row)[2]; }};
}

}  // namespace burnish::feed
