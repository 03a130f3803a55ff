#include "data/formats/conll.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

#include "core/errors.h"
#include "data/bytes.h"
#include "data/spool.h"
#include "data/text.h"

namespace burnish::data {
namespace {

using Fields = std::vector<std::string_view>;

constexpr size_t kUniversalFields = 10;  // CoNLL-U's

// A word may hold a space where tabs part the fields, and may be a no-break space anywhere.
Fields fields_of(std::string_view line) {
  line = line.substr(0, line.find_last_not_of(" \t") + 1);
  const char separator = line.find('\t') == std::string_view::npos ? ' ' : '\t';
  Fields fields;
  for (size_t begin = 0, end = 0; begin < line.size(); begin = end + 1) {
    end = std::min(line.find(separator, begin), line.size());
    const std::string_view field = line.substr(begin, end - begin);
    if (separator == '\t' || !field.empty()) fields.push_back(trimmed(field).empty() ? field : trimmed(field));
  }
  return fields;
}

bool is_entity_tag(std::string_view tag) {
  return tag == "O" ||
         (tag.size() > 2 && tag[1] == '-' && std::string_view("BIESLU").find(tag[0]) != std::string::npos);
}

// '#' is a word too, so a comment is only a line that cannot be one word and its tags.
bool is_comment(std::string_view line) {
  if (!line.starts_with("# ") || line.find('\t') != std::string_view::npos) return false;
  return line.find(" = ") != std::string_view::npos || line.starts_with("# id ") || line.starts_with("# new");
}

// CoNLL-U numbers a word that joins others as 1-2, and one that is not in the text as 8.1.
bool holds_word(std::string_view line, const Fields& fields) {
  return !fields.empty() && !is_comment(line) && fields[0] != "-DOCSTART-" &&
         (fields.size() != kUniversalFields || fields[0].find_first_of("-.") == std::string_view::npos);
}

// Where a sentence lies in the file.
struct Passage {
  int64_t offset = 0, size = 0, line = 0;
};

struct Survey {
  Array passages;
  int64_t sentences = 0;
  size_t width = 0;
  bool is_numbered = true;  // the first field counts each sentence's words from 1
};

Survey survey_sentences(const Array& text, const std::string& path) {
  Survey survey;
  Spool passages;
  Passage passage;
  int64_t words = 0, first_line = 0;
  const auto end_sentence = [&] {
    if (std::exchange(words, 0) == 0) return;
    passages.add(passage);
    ++survey.sentences;
  };
  Scan scan(text);
  std::string_view rest = text_of(text);
  for (int64_t number = 1; !rest.empty(); ++number, scan.reach(std::to_address(rest.begin()))) {
    const int64_t offset = text.size() - std::ssize(rest);
    const std::string_view line = take_line(rest);
    const Fields fields = fields_of(line);
    if (trimmed(line).empty()) end_sentence();
    if (trimmed(line).empty() || !holds_word(line, fields)) continue;
    if (survey.width == 0) std::tie(survey.width, first_line) = std::pair(fields.size(), number);
    if (fields.size() != survey.width) {
      reject(
          "{}: line {} has {} field{}, but line {} has {}; give every word its tags, with tabs between if a word "
          "holds a space",
          path, number, fields.size(), fields.size() == 1 ? "" : "s", first_line, survey.width);
    }
    if (words++ == 0) passage = {offset, 0, number};
    passage.size = offset + std::ssize(line) - passage.offset;
    survey.is_numbered = survey.is_numbered && fields.size() > 2 && fields[0] == std::to_string(words);
  }
  end_sentence();
  survey.passages = passages.finish();
  return survey;
}

Column field_column(const Array& text, const Survey& survey, size_t position, std::string name,
                    const std::string& path) {
  const auto passage_of = [passages = survey.passages](int64_t row) {
    Passage passage;
    copy_bytes(passages, row * sizeof passage, sizeof passage, &passage);
    return passage;
  };
  const auto items = [=](int64_t row) {
    const std::string sentence = text_at(text, passage_of(row).offset, passage_of(row).size);
    std::vector<std::string> found;
    for (std::string_view rest = sentence; !rest.empty();) {
      const std::string_view line = take_line(rest);
      if (const Fields fields = fields_of(line); holds_word(line, fields) && position < fields.size())
        found.emplace_back(fields[position]);
    }
    return found;
  };
  return {std::move(name), fmt::format("{}, column {}", path, position + 1),
          Ragged{survey.sentences, Ragged::Item::Word, items}, [=](int64_t row) { return passage_of(row).line; }};
}

}  // namespace

bool is_conll(const Array& text, const std::string& path) {
  constexpr size_t kOpeningBytes = 4096;
  constexpr auto kSuffixes = std::to_array<std::string_view>({".conll", ".conllu", ".iob", ".iob2", ".bio"});
  std::filesystem::path name(path);
  if (name.extension() == ".gz") name.replace_extension();
  if (std::ranges::any_of(kSuffixes,
                          [&](std::string_view suffix) { return same_word(name.extension().string(), suffix); }))
    return true;
  if (name.extension() == ".csv") return false;
  std::string_view rest = text_of(text).substr(0, kOpeningBytes);
  if (rest.size() == kOpeningBytes) rest = rest.substr(0, rest.find_last_of("\r\n"));
  bool has_words = false;
  while (!rest.empty()) {
    const std::string_view line = take_line(rest);
    const Fields fields = fields_of(line);
    if (trimmed(line).empty() || !holds_word(line, fields)) continue;
    if (fields.size() < 2 || !is_entity_tag(fields.back())) return false;
    has_words = true;
  }
  return has_words;
}

std::vector<Column> read_conll(const Array& text, const std::string& path) {
  constexpr size_t kPartOfSpeech = 3;
  const Survey survey = survey_sentences(text, path);
  if (survey.sentences == 0) reject("{}: it holds no words; give a word on each line, with its tag", path);
  require_few_columns(static_cast<int64_t>(survey.width), path);
  const size_t words = survey.is_numbered ? 1 : 0;
  const size_t tags = survey.is_numbered && survey.width == kUniversalFields ? kPartOfSpeech : survey.width - 1;
  std::vector<Column> columns;
  for (size_t i = words; i < survey.width; ++i) {
    columns.push_back(field_column(text, survey, i,
                                   i == words  ? "tokens"
                                   : i == tags ? "tags"
                                               : fmt::format("column{}", i + 1),
                                   path));
  }
  return columns;
}

}  // namespace burnish::data
