#include "data/tokenizer/pattern.h"

#include <oniguruma.h>

#include <array>
#include <new>

#include "core/errors.h"
#include "data/tokenizer/unicode.h"

namespace burnish::data {
namespace {

std::string oniguruma_message(int status, OnigErrorInfo* details = nullptr) {
  std::array<OnigUChar, ONIG_MAX_ERROR_MESSAGE_LEN> message{};
  onig_error_code_to_str(message.data(), status, details);
  return reinterpret_cast<const char*>(message.data());
}

const OnigUChar* oniguruma_bytes(std::string_view text) { return reinterpret_cast<const OnigUChar*>(text.data()); }

void add_matches(OnigRegex regex, std::string_view text, std::vector<Stretch>& found) {
  constexpr unsigned kMostBacktrackingPoints = 1 << 22;  // which bounds the memory; the library bounds the retries
  const std::unique_ptr<OnigMatchParam, void (*)(OnigMatchParam*)> limits(onig_new_match_param(),
                                                                          onig_free_match_param);
  const std::unique_ptr<OnigRegion, void (*)(OnigRegion*)> match(
      onig_region_new(), [](OnigRegion* region) { onig_region_free(region, 1); });
  if (!limits || !match) throw std::bad_alloc();
  onig_set_match_stack_limit_size_of_match_param(limits.get(), kMostBacktrackingPoints);
  const OnigUChar *first = oniguruma_bytes(text), *last = first + text.size();
  for (size_t start = 0; start <= text.size() && !text.empty();) {
    const int status =
        onig_search_with_param(regex, first, last, first + start, last, match.get(), ONIG_OPTION_NONE, limits.get());
    if (status == ONIG_MISMATCH) break;
    if (status < 0)
      reject("a pattern of the tokenizer gave up on a text ({}); shorten the text", oniguruma_message(status));
    const Stretch stretch{static_cast<size_t>(match->beg[0]), static_cast<size_t>(match->end[0])};
    const bool is_empty = stretch.begin >= stretch.end;
    if (!is_empty)
      found.push_back({std::max(stretch.begin, found.empty() ? 0 : found.back().end), stretch.end});
    else if (found.empty() || found.back().end < stretch.end)
      found.push_back({stretch.end, stretch.end});
    start = std::max(stretch.end + (is_empty ? 1 : 0), start + 1);
    while (start < text.size() && continues_character(text[start])) ++start;
  }
}

}  // namespace

Pattern character_pattern(std::function<bool(char32_t)> test) {
  return [test = std::move(test)](std::string_view text) {
    std::vector<Stretch> found;
    for_each_character(text, [&](char32_t character, Stretch part) {
      if (test(character)) found.push_back(part);
    });
    return found;
  };
}

Pattern literal_pattern(std::string literal) {
  if (literal.empty()) return regex_pattern("");
  return [literal = std::move(literal)](std::string_view text) {
    std::vector<Stretch> found;
    for (size_t begin = text.find(literal); begin != std::string_view::npos;
         begin = text.find(literal, found.back().end)) {
      found.push_back({begin, begin + literal.size()});
    }
    return found;
  };
}

Pattern regex_pattern(std::string_view expression) {
  [[maybe_unused]] static const int kStarted = [] {
    OnigEncoding encoding = ONIG_ENCODING_UTF8;
    return onig_initialize(&encoding, 1);
  }();
  OnigRegex compiled = nullptr;
  OnigErrorInfo details{};
  const int status = onig_new(&compiled, oniguruma_bytes(expression), oniguruma_bytes(expression) + expression.size(),
                              ONIG_OPTION_NONE, ONIG_ENCODING_UTF8, ONIG_SYNTAX_ONIGURUMA, &details);
  if (status != ONIG_NORMAL) reject("{}", oniguruma_message(status, &details));
  return [regex = std::shared_ptr<OnigRegexType>(compiled, onig_free)](std::string_view text) {
    std::vector<Stretch> found;
    add_matches(regex.get(), text, found);
    return found;
  };
}

Pattern read_pattern(const Setting& setting) {
  if (setting["String"].is_text()) return literal_pattern(setting["String"].text());
  const std::string expression = setting["Regex"].text();
  try {
    return regex_pattern(expression);
  } catch (const InputError& error) {
    setting.refuse(fmt::format("cannot be compiled: {}; tokenize the texts first, and give input_ids", error.what()));
  }
}

AlignedText replaced(const AlignedText& text, const Pattern& pattern, std::string_view content) {
  AlignedText result;
  size_t done = 0;
  for (const Stretch& match : pattern(text.text())) {
    result.copy(text, {done, match.begin});
    result.append(content, text, match);
    done = match.end;
  }
  result.copy(text, {done, text.size()});
  return result;
}

}  // namespace burnish::data
