#include "tasks/seq2seq/target_texts.h"

#include <algorithm>
#include <ranges>

#include "core/errors.h"
#include "data/text.h"
#include "data/tokenizer/unicode.h"

namespace burnish::tasks {
namespace {

// Without what a tokenizer may change and lose nothing by: the case, the normal form, and the kind of a space.
std::u32string characters_that_matter(std::string_view text) {
  std::string lower;
  data::for_each_character(data::in_normal_form(text, true, true),
                           [&](char32_t character, const auto&) { data::append_lowercase(character, lower); });
  std::u32string characters;
  data::for_each_character(lower, [&](char32_t character, const auto&) {
    if (character == '\n' || !(data::is_space(character) || data::is_control(character))) characters += character;
  });
  return characters;
}

}  // namespace

void MissingCharacters::add(char32_t character, int64_t row) {
  const std::scoped_lock lock(mutex_);
  int64_t& first = first_rows_.try_emplace(character, row).first->second;
  first = std::min(first, row);
}

std::string MissingCharacters::listed(const data::Column& column) const {
  constexpr size_t kShown = 12;
  std::string text;
  for (const auto& [character, row] : first_rows_ | std::views::take(kShown)) {
    std::string spelled;
    data::append_character(spelled, character);
    text += fmt::format("{}{:?} ({})", text.empty() ? "" : ", ", spelled, column.place_of(row));
  }
  return first_rows_.size() > kShown ? fmt::format("{} and {} more", text, first_rows_.size() - kShown) : text;
}

feed::Sequences read_target_texts(const data::Column& column, const EncoderDecoder& model, const FrameTarget& frame,
                                  Purpose purpose, const feed::Request& request, const std::string& lead) {
  const data::RowText text_at = column.texts();
  MissingCharacters missing;
  feed::Sequences::Writer writer;
  writer.add_rows(column.rows(), request.threads, [&](int64_t row) {
    std::string text(data::trimmed(text_at(row)));
    if (!text.empty()) text.insert(0, lead);
    const data::TokenIds ids = model.tokenizer().encode(text);
    if (const std::string back = model.tokenizer().decode(ids); back != text) {
      const std::u32string kept = characters_that_matter(back);
      for (const char32_t character : characters_that_matter(text)) {
        if (kept.find(character) == std::u32string::npos) missing.add(character, row);
      }
    }
    feed::Sequence sequence{frame(row, ids)};
    if (std::ssize(sequence.ids) - 1 > model.most_length()) {
      reject("{}: {} takes {} tokens, and the decoder has room for {}; shorten it, or leave it out", column.place,
             column.place_of(row), sequence.ids.size() - 1, model.most_length());
    }
    return std::vector{std::move(sequence)};
  });
  if (!missing.empty()) {
    const std::string fault = fmt::format("{}: the model's tokenizer loses {}, so it can never write them",
                                          column.place, missing.listed(column));
    if (purpose == Purpose::Train) reject("{}; replace them, or use a model whose tokenizer keeps every byte", fault);
    note(request.notes, "warning: " + fault);
  }
  return writer.finish();
}

}  // namespace burnish::tasks
