// The operators on strings, and the tokenizer that scikit-learn's text vectorizers are exported with.
#include <re2/re2.h>
#include <utf8proc.h>

#include <unordered_set>

#include "onnx/operators/common.h"
#include "onnx/operators/procedure.h"

namespace burnish::importer {
namespace {

using Words = std::vector<std::string_view>;
using Splitter = std::function<Words(std::string_view)>;
using Regex = std::shared_ptr<const RE2>;

const Value& strings_at(const Call& n, size_t position) {
  if (n[position].dtype() != DType::String)
    reject("input {} is {}, but must be strings", position, n[position].dtype());
  return n[position];
}

Regex compiled_regex(const std::string& pattern, bool prefers_longest) {
  RE2::Options options(RE2::Quiet);
  options.set_longest_match(prefers_longest);
  auto regex = std::make_shared<const RE2>(pattern, options);
  if (!regex->ok()) reject("the pattern {:?} is not one of RE2's: {:?}", pattern, regex->error());
  return regex;
}

// Removes the first character from a text that is not empty.
int32_t take_code_point(std::string_view& text) {
  int32_t character = 0;
  const auto length = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &character);
  if (length < 0) reject("a string is not valid UTF-8");
  text.remove_prefix(length);
  return character;
}

Words characters_of(std::string_view text) {
  Words characters;
  for (std::string_view rest = text; !rest.empty(); text = rest) {
    take_code_point(rest);
    characters.push_back(text.substr(0, text.size() - rest.size()));
  }
  return characters;
}

std::string in_case(std::string_view text, std::string_view action) {
  if (action == "NONE") return std::string(text);
  std::string result;
  while (!text.empty()) {
    const int32_t character = (action == "UPPER" ? utf8proc_toupper : utf8proc_tolower)(take_code_point(text));
    std::array<uint8_t, 4> bytes{};
    result.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(character, bytes.data()));
  }
  return result;
}

Value join_strings(const Call& n) {
  return run_on_elements("JoinStrings", {strings_at(n, 0), strings_at(n, 1)}, DType::String,
                         [](const Arrays& x, const Array& y, int64_t i) {
                           y.set_string(i, fmt::format("{}{}", x[0].string_at(i), x[1].string_at(i)));
                         });
}

Value match_whole(const Call& n) {
  const Regex regex = compiled_regex(n.get_string("pattern"), false);
  return run_on_elements("MatchPattern", {strings_at(n, 0)}, DType::Bool,
                         [regex](const Arrays& x, const Array& y, int64_t i) {
                           y.set<int64_t>(i, RE2::FullMatch(x[0].string_at(i), *regex) ? 1 : 0);
                         });
}

// Drops the stop words, and changes the case of the rest. If none is left, it gives one empty string.
Value normalize_strings(const Call& n) {
  const Value& x = strings_at(n, 0);
  if (x.rank() != 1 && (x.rank() != 2 || x.dim(0) != 1)) reject("{} is not one row of strings", to_string(x.shape()));
  const std::string_view action = n.get_choice("case_change_action", {"NONE", "LOWER", "UPPER"});
  if (const std::string locale = n.get_string("locale", ""); locale.starts_with("tr") || locale.starts_with("az")) {
    reject("the 'locale' {:?} has rules of case that are not implemented", locale);
  }
  Value changed = run_on_elements(
      "ChangeCase", {x}, DType::String,
      [action](const Arrays& in, const Array& y, int64_t i) { y.set_string(i, in_case(in[0].string_at(i), action)); });
  const std::string_view folding = n.get_flag("is_case_sensitive") ? "NONE" : "LOWER";
  std::unordered_set<std::string> stop_words;
  for (const std::string& word : n.get_strings("stopwords", std::vector<std::string>())) {
    stop_words.insert(in_case(word, folding));
  }
  if (stop_words.empty() || x.size() == 0) return changed;
  const auto keep = [stop_words, folding](const Arrays& inputs, const Arrays& outputs) {
    int64_t& count = *outputs[1].data<int64_t>();
    for (int64_t i = 0; i < inputs[0].size(); ++i) {
      if (!stop_words.contains(in_case(inputs[0].string_at(i), folding))) {
        outputs[0].set_string(count++, inputs[1].string_at(i));
      }
    }
  };
  const Values kept = run_procedure("DropStopWords", {x, changed}, {x.type(), {DType::Int64, {}}}, keep);
  return slice(kept[0], -1, 0, std::max<int64_t>(n.read(kept[1]).get<int64_t>(0), 1));
}

// (each string's words along a new last axis, padded to the most that any has; how many each has)
Values split_each(const Call& n, const Splitter& split, const std::string& padding) {
  const Value& x = strings_at(n, 0);
  const Value counts =
      run_on_elements("CountWords", {x}, DType::Int64, [split](const Arrays& in, const Array& y, int64_t i) {
        y.set<int64_t>(i, std::ssize(split(in[0].string_at(i))));
      });
  const int64_t width = x.size() == 0 ? 0 : n.read(reduce(Fn::Max, counts, all_axes(x.rank()))).get<int64_t>(0);
  Shape shape = x.shape();
  shape.push_back(width);
  const auto fill = [split, padding, width](const Arrays& inputs, const Arrays& outputs) {
    for (int64_t i = 0; i < inputs[0].size(); ++i) {
      Words words = split(inputs[0].string_at(i));
      words.resize(width, padding);
      for (int64_t k = 0; k < width; ++k) outputs[0].set_string(i * width + k, words[k]);
    }
  };
  return {run_on_rows("SplitStrings", {x}, {DType::String, shape}, fill), counts};
}

// As Python's str.split, for ASCII white space.
Words split_at(std::string_view text, std::string_view delimiter, int64_t most_splits) {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  Words words;
  while (true) {
    if (delimiter.empty()) text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
    if (delimiter.empty() && text.empty()) return words;
    const size_t end = delimiter.empty() ? text.find_first_of(kSpaces) : text.find(delimiter);
    const bool is_last = end == std::string_view::npos || std::ssize(words) == most_splits;
    words.push_back(is_last ? text : text.substr(0, end));
    if (is_last) return words;
    text.remove_prefix(end + delimiter.size());
  }
}

Values split_strings(const Call& n) {
  const auto split = [delimiter = n.get_string("delimiter", ""), most = n.get_int("maxsplit", -1)](
                         std::string_view text) { return split_at(text, delimiter, most); };
  return split_each(n, split, "");
}

// The matches of at least `shortest` characters, or with `between` what lies around all that are not empty.
void add_tokens(std::string_view text, const RE2& regex, bool between, int64_t shortest, Words& tokens) {
  const auto is_long = [&](std::string_view token) { return std::ssize(characters_of(token)) >= shortest; };
  size_t done = 0;
  std::string_view match;
  for (size_t start = 0; start < text.size() && regex.Match(text, start, text.size(), RE2::UNANCHORED, &match, 1);) {
    const size_t begin = match.data() - text.data();
    if (between ? match.empty() : !is_long(match)) {
      std::string_view rest = text.substr(begin);
      if (!rest.empty()) take_code_point(rest);
      start = text.size() - rest.size();
      continue;
    }
    if (const std::string_view token = between ? text.substr(done, begin - done) : match; is_long(token)) {
      tokens.push_back(token);
    }
    done = start = begin + match.size();
  }
  if (between && is_long(text.substr(done))) tokens.push_back(text.substr(done));
}

Value tokenize(const Call& n) {
  const bool between = n.has("separators");
  const std::vector<std::string> patterns =
      between ? n.get_strings("separators") : std::vector{n.get_string("tokenexp")};
  const bool by_character = patterns == std::vector<std::string>{between ? "" : "."};
  std::vector<Regex> regexes;
  for (size_t i = 0; i < patterns.size() && !by_character; ++i) regexes.push_back(compiled_regex(patterns[i], true));
  const auto split = [=, shortest = n.get_count("mincharnum"), marks = n.get_flag("mark")](std::string_view text) {
    Words tokens = by_character ? characters_of(text) : Words{text};
    for (const Regex& regex : regexes) {
      for (const std::string_view piece : std::exchange(tokens, {}))
        add_tokens(piece, *regex, between, shortest, tokens);
    }
    if (!marks) return tokens;
    tokens.insert(tokens.begin(), "\x02");
    tokens.emplace_back("\x03");
    return tokens;
  };
  return split_each(n, split, n.get_string("pad_value"))[0];
}

}  // namespace

void add_text(Registry& registry) {
  registry.add("StringConcat", join_strings, {kUnread});
  registry.add("RegexFullMatch", match_whole, {kUnread}).takes("pattern");
  registry.add("StringNormalizer", normalize_strings, {kUnread})
      .takes("case_change_action is_case_sensitive locale stopwords");
  registry.add("StringSplit", split_strings, {kUnread}).takes("delimiter maxsplit");
  registry.add("com.microsoft.Tokenizer", tokenize, {kUnread}).takes("mark mincharnum pad_value separators tokenexp");
}

}  // namespace burnish::importer
