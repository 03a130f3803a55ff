#include "data/tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>

#include "core/errors.h"
#include "data/tokenizer/unicode.h"

namespace burnish::data {
namespace {

using Code = std::shared_ptr<pcre2_code>;

std::string message_of(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

// PCRE2's \s has one character more than Oniguruma's, and its \w lacks the vowel signs of Indian scripts.
std::string escape_for_pcre(char letter, bool in_class) {
  const std::string word = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";
  if (letter == 's') return R"(\p{White_Space})";
  if (letter == 'S') return R"(\P{White_Space})";
  if (letter == 'w') return in_class ? word : "[" + word + "]";
  if (letter == 'W' && !in_class) return "[^" + word + "]";
  if (letter == 'h' || letter == 'H') reject("\\{} is not supported", letter);
  return {'\\', letter};
}

std::string for_pcre(std::string_view expression) {
  std::string result;
  int depth = 0;  // a class within a class only adds to it
  for (size_t i = 0; i < expression.size(); ++i) {
    const std::string_view rest = expression.substr(i);
    if (depth > 0 && (rest.starts_with("[^") || rest.starts_with("[:") || rest.starts_with("&&"))) {
      reject("{} within a class is not supported", rest.substr(0, 2));
    }
    if (rest[0] == '\\' && rest.size() > 1) {
      result += escape_for_pcre(expression[++i], depth > 0);
      continue;
    }
    const bool opens_inner = rest[0] == '[' && depth > 0;
    const bool closes_inner = rest[0] == ']' && depth > 1;
    if (rest[0] == '[') ++depth;
    if (rest[0] == ']' && depth > 0) --depth;
    if (!opens_inner && !closes_inner) result += rest[0];
  }
  return result;
}

std::vector<Stretch> matches_of(const Code& code, std::string_view text) {
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(pcre2_match_data_create(1, nullptr),
                                                                             pcre2_match_data_free);
  const auto search = [&](size_t start, uint32_t options) {
    return pcre2_match(code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), start,
                       options | PCRE2_NO_UTF_CHECK, match.get(), nullptr);
  };
  std::vector<Stretch> found;
  for (size_t start = 0; start <= text.size() && !text.empty();) {
    int status = search(start, 0);
    if (status == PCRE2_ERROR_JIT_STACKLIMIT) status = search(start, PCRE2_NO_JIT);
    if (status == PCRE2_ERROR_NOMATCH) break;
    if (status < 0) reject("a pattern of the tokenizer gave up on a text ({}); shorten the text", message_of(status));
    const PCRE2_SIZE* ends = pcre2_get_ovector_pointer(match.get());
    const bool is_empty = ends[0] == ends[1];
    if (!is_empty || found.empty() || found.back().end != ends[1]) found.push_back({ends[0], ends[1]});
    start = ends[1] + (is_empty ? 1 : 0);
    while (start < text.size() && continues_character(text[start])) ++start;
  }
  return found;
}

Pattern compiled(const std::string& expression, uint32_t options) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  const Code code(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(expression.data()), expression.size(), PCRE2_UTF | options,
                                &error, &offset, nullptr),
                  pcre2_code_free);
  if (!code) reject("{}", message_of(error));
  pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);  // where this fails, matching is only slower
  return [code](std::string_view text) { return matches_of(code, text); };
}

}  // namespace

Pattern character_pattern(std::function<bool(char32_t)> test) {
  return [test = std::move(test)](std::string_view text) {
    std::vector<Stretch> found;
    for (std::string_view rest = text; !rest.empty();) {
      const size_t begin = text.size() - rest.size();
      if (test(take_character(rest))) found.push_back({begin, text.size() - rest.size()});
    }
    return found;
  };
}

Pattern regex_pattern(std::string_view expression) {
  return compiled(for_pcre(expression), PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C);
}

Pattern read_pattern(const Setting& setting) {
  const bool is_literal = setting["String"].is_text();
  const std::string expression = setting[is_literal ? "String" : "Regex"].text();
  try {
    return is_literal ? compiled(expression, PCRE2_LITERAL) : regex_pattern(expression);
  } catch (const InputError& error) {
    setting.refuse(fmt::format("cannot be compiled: {}; tokenize the texts first, and give input_ids", error.what()));
  }
}

}  // namespace burnish::data
