#include "data/corpus.h"

#include <algorithm>

#include "core/errors.h"
#include "data/bytes.h"
#include "data/spool.h"
#include "data/tokenizer/tokenizer.h"
#include "data/tokenizer/unicode.h"

namespace burnish::data {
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
  while (end > kPieceBytes / 2 && continues_character(text[end])) --end;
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

Column read_corpus(const Array& text, const std::string& path, const Tokenizer& tokenizer) {
  Spool tokens;
  Scan scan(text);
  int64_t line = 1;
  for (std::string_view rest = text_of(text); !rest.empty(); scan.reach(std::to_address(rest.begin()))) {
    size_t end = piece_end(rest);
    if (end < rest.size() && rest[end - 1] == '\r') --end;
    const std::string_view valid = rest.substr(0, valid_utf8_length(rest.substr(0, end)));
    line += std::ranges::count(valid, '\n');
    if (valid.size() < end) reject("{}: line {} is not UTF-8; save the file as UTF-8", path, line);
    const TokenIds ids = tokenizer.encode(with_plain_line_ends(valid));
    tokens.write(ids.data(), ids.size() * sizeof(int32_t));
    rest.remove_prefix(end);
  }
  const int64_t count = tokens.size() / static_cast<int64_t>(sizeof(int32_t));
  if (count == 0) reject("{}: it holds no tokens; give a file with text in it", path);
  return {.name = "text",
          .place = path,
          .type = {DType::Int32, {count}},
          .bytes = tokens.finish().storage(),
          .is_corpus = true};
}

}  // namespace burnish::data
