#include "data/chat/lexer.h"

#include <algorithm>
#include <charconv>

#include "data/chat/strings.h"
#include "data/tokenizer/unicode.h"

namespace burnish::data::jinja {
namespace {

bool is_ascii_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_name_letter(char letter) {
  return letter == '_' || is_ascii_digit(letter) || ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z');
}

class Lexer {
 public:
  Lexer(std::string_view source, int& line) : source_(source), rest_(source), line_(line) {}

  std::vector<Token> read() {
    while (!rest_.empty()) {
      size_t start = rest_.find('{');
      while (start < rest_.size() && rest_.substr(start + 1, 1).find_first_of("{%#") != 0)
        start = rest_.find('{', start + 1);
      start = std::min(start, rest_.size());
      read_data(start);
      if (!rest_.empty()) read_tag();
    }
    add(TokenKind::End);
    return std::move(tokens_);
  }

 private:
  void add(TokenKind kind, std::string_view text = {}, Value value = {}) {
    tokens_.push_back({kind, std::string(text), std::move(value), line_});
  }

  std::string_view take(size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    line_ += static_cast<int>(std::ranges::count(taken, '\n'));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool accept(std::string_view text) { return rest_.starts_with(text) && !take(text.size()).empty(); }
  void skip_space() { take(rest_.size() - stripped(rest_, Ends::Left).size()); }

  void read_data(size_t length) {
    const bool starts_line = rest_.size() == source_.size() || source_[source_.size() - rest_.size() - 1] == '\n';
    std::string_view data = take(length);
    const char sign = rest_.size() > 2 ? rest_[2] : '\0';
    if (sign == '-') {
      data = stripped(data, Ends::Right);
    } else if (sign != '+' && !rest_.empty() && rest_[1] != '{') {
      const size_t last_line = data.rfind('\n') + 1;
      if ((last_line > 0 || starts_line) && stripped(data.substr(last_line), Ends::Left).empty())
        data = data.substr(0, last_line);
    }
    if (!data.empty()) add(TokenKind::Data, {}, std::string(data));
  }

  // `mark` is the character before the last brace.
  bool accept_close(char mark) {
    const std::string close{mark, '}'};
    if (accept("-" + close)) {
      skip_space();
    } else if (accept(close)) {
      if (mark != '}') accept("\n");
    } else {
      return mark != '}' && accept("+" + close);
    }
    return true;
  }

  void read_tag() {
    const char mark = take(2)[1];
    if (!accept("-")) accept("+");
    if (mark == '#') {
      const size_t end = rest_.find("#}");
      if (end == std::string_view::npos) fault("a comment has no end");
      take(end > 0 && (rest_[end - 1] == '-' || rest_[end - 1] == '+') ? end - 1 : end);
      accept_close(mark);
      return;
    }
    add(mark == '{' ? TokenKind::PrintStart : TokenKind::TagStart);
    int open_braces = 0;
    for (skip_space(); open_braces > 0 || !accept_close(mark == '{' ? '}' : mark); skip_space()) {
      if (rest_.empty()) fault("a tag has no end");
      read_word();
      open_braces += tokens_.back().text == "{" ? 1 : tokens_.back().text == "}" ? -1 : 0;
    }
    add(TokenKind::Close);
  }

  void read_word() {
    if (rest_[0] == '\'' || rest_[0] == '"') return read_string();
    if (is_ascii_digit(rest_[0])) return read_number();
    if (is_name_letter(rest_[0]))
      return add(TokenKind::Name, take(std::ranges::find_if_not(rest_, is_name_letter) - rest_.begin()));
    for (const std::string_view sign : {"==", "!=", "<=", ">=", "//", "**"}) {
      if (accept(sign)) return add(TokenKind::Sign, sign);
    }
    if (rest_.substr(0, 1).find_first_of("+-*/%~[](){}<>=.:|,") != 0)
      fault("it has a stray {:?}", rest_.substr(0, grapheme_length(rest_)));
    add(TokenKind::Sign, take(1));
  }

  void read_number() {
    const char *first = rest_.data(), *last = first + rest_.size();
    int64_t whole = 0;
    double real = 0;
    const auto as_whole = std::from_chars(first, last, whole);
    const auto as_real = std::from_chars(first, last, real);
    // In "a.0.1" and "1.real" the point is not the number's.
    const bool is_real = as_real.ptr > as_whole.ptr && is_ascii_digit(as_real.ptr[-1]) && tokens_.back().text != ".";
    if ((is_real ? as_real.ec : as_whole.ec) != std::errc()) unsupported("a number that is too large");
    take((is_real ? as_real.ptr : as_whole.ptr) - first);
    add(TokenKind::Constant, {}, is_real ? Value(real) : Value(whole));
  }

  void read_escape(std::string& text) {
    constexpr std::string_view kNames = "ntrabfv\\'\"", kCharacters = "\n\t\r\a\b\f\v\\'\"";
    if (accept("\n") || rest_.empty()) return;
    if (kNames.find(rest_[0]) != std::string_view::npos) return text.push_back(kCharacters[kNames.find(take(1)[0])]);
    const bool is_octal = rest_[0] >= '0' && rest_[0] <= '7';
    const size_t length = is_octal ? 3 : accept("x") ? 2 : accept("u") ? 4 : accept("U") ? 8 : 0;
    if (length == 0 && (rest_[0] == 'N' || (rest_[0] & 0x80) != 0))
      unsupported("a backslash before a character's name or one beyond ASCII");
    if (length == 0) return text.push_back('\\');
    const std::string_view digits = rest_.substr(0, length);
    uint32_t code = 0;
    const size_t used =
        std::from_chars(digits.data(), digits.data() + digits.size(), code, is_octal ? 8 : 16).ptr - digits.data();
    if ((!is_octal && used < length) || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000))
      fault("an escape names no character");
    take(used);
    append_character(text, code);
  }

  void read_string() {
    const std::string_view quote = take(1);
    std::string text;
    while (!accept(quote)) {
      if (rest_.empty()) fault("a string has no end");
      if (accept("\\"))
        read_escape(text);
      else
        text += take(1);
    }
    add(TokenKind::Constant, {}, std::move(text));
  }

  std::string_view source_, rest_;
  int& line_;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokens_of(std::string_view source, int& line) {
  constexpr size_t kLongest = size_t{1} << 20;
  if (source.size() > kLongest) fault("it is longer than 1 MiB");
  if (valid_utf8_length(source) < source.size()) fault("it is not UTF-8");
  std::string plain;
  for (size_t i = 0; i < source.size(); ++i) {
    if (!source.substr(i).starts_with("\r\n")) plain += source[i] == '\r' ? '\n' : source[i];
  }
  if (plain.ends_with('\n')) plain.pop_back();
  return Lexer(plain, line).read();
}

}  // namespace burnish::data::jinja
