#include "data/text_feed.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/errors.h"
#include "data/tokenizer/tokenizer.h"

namespace burnish::data {
namespace {

// Each length compiles a plan of its own.
constexpr int64_t kLengthStep = 8;

// The memory for a language model's logits grows with this, and a corpus loses nothing by it.
constexpr int64_t kCorpusLength = 128;

std::string names_of(const std::vector<Column>& columns) {
  std::string text;
  for (const Column& column : columns) text += fmt::format("{}'{}'", text.empty() ? "" : " and ", column.name);
  return text;
}

}  // namespace

TextFeed::TextFeed(const Table& table, const std::vector<const Column*>& columns, const TextLayout& layout)
    : layout_(layout) {
  for (const Column* column : columns) columns_.push_back(*column);
  if (columns_.size() > 2) {
    reject("{}: {} hold text, where a model takes one text or a pair; choose with --text-column", table.source,
           names_of(columns_));
  }
  for (const Column& column : columns_) {
    if (!column.unreadable_as_text.empty()) reject("{}: {}", column.place, column.unreadable_as_text);
    if (column.rows() != columns_[0].rows())
      reject("{}: {} differ in their number of rows", table.source, names_of(columns_));
  }
  if (!table.tokenizer) {
    reject("{}: it holds text, and there is no tokenizer.json beside the model; give one with --tokenizer",
           columns_[0].place);
  }
  tokenizer_ = table.tokenizer();
  max_length_ = settled_length(table.options.max_length);
}

int64_t TextFeed::added_tokens() const { return tokenizer_->framing().added_to(gives_pairs() ? 1 : columns_.size()); }

int64_t TextFeed::settled_length(int64_t asked) const {
  const int64_t fixed = layout_.fixed_length;
  const int64_t limit = fixed > 0 ? fixed : tokenizer_->positions().value_or(asked);
  if (asked > limit) reject("the maximum length is {}, but the model takes at most {} tokens; lower it", asked, limit);
  const int64_t usual = is_corpus() ? std::min(kCorpusLength, tokenizer_->usual_length()) : tokenizer_->usual_length();
  const int64_t length = asked != 0 ? asked : fixed > 0 ? fixed : usual;
  if (length <= added_tokens()) {
    reject("a maximum length of {} leaves no room for text beside {} special tokens; raise it", length, added_tokens());
  }
  return length;
}

Column TextFeed::origin() const {
  const int64_t rows = is_corpus() ? ceil_div(columns_[0].rows(), max_length_ - added_tokens()) : columns_[0].rows();
  return {columns_[0].name, columns_[0].place, {DType::Int64, {rows}}};
}

std::string TextFeed::describe() const {
  if (is_corpus()) {
    return fmt::format("its {} tokens, by {}, are cut into {} rows of {}", columns_[0].rows(), tokenizer_->path(),
                       origin().rows(), max_length_);
  }
  return fmt::format("the text in {} is tokenized{} by {}, and cut to at most {} tokens", names_of(columns_),
                     columns_.size() == 2 && !gives_pairs() ? " as a pair" : "", tokenizer_->path(), max_length_);
}

void TextFeed::add_sequences(int64_t row, std::vector<Sequence>& sequences) const {
  std::vector<TokenIds> texts;
  for (const Column& column : columns_) {
    if (column.is_corpus) {
      const int64_t block = max_length_ - added_tokens();
      TokenIds& ids = texts.emplace_back(std::min(block, column.rows() - row * block));
      column.read(row * block, std::ssize(ids), reinterpret_cast<std::byte*>(ids.data()));
    } else {
      texts.push_back(tokenizer_->encode(column.cell(row), max_length_));
    }
  }
  const Framing& framing = tokenizer_->framing();
  if (!gives_pairs()) return sequences.push_back(framing.frame(std::move(texts), max_length_));
  for (const TokenIds& text : texts) sequences.push_back(framing.frame({text}, max_length_));
}

int64_t TextFeed::padded_length(const std::vector<Sequence>& sequences) const {
  if (layout_.fixed_length > 0) return layout_.fixed_length;
  int64_t longest = 1;
  for (const Sequence& sequence : sequences) longest = std::max(longest, std::ssize(sequence.ids));
  return layout_.has_mask ? std::min(round_up(longest, kLengthStep), max_length_) : longest;
}

Tokens TextFeed::gather(std::span<const int64_t> rows) {
  std::vector<Sequence> sequences;
  for (const int64_t row : rows) add_sequences(row, sequences);
  const int64_t length = padded_length(sequences);
  const Shape shape{std::ssize(sequences), length};
  Tokens tokens{ids_.take({DType::Int64, shape}), types_.take({DType::Int64, shape}),
                real_.take({DType::Float32, shape})};
  for (int64_t i = 0; i < tokens.ids.size(); ++i) {
    const Sequence& sequence = sequences[i / length];
    const bool is_real = i % length < std::ssize(sequence.ids);
    tokens.ids.data<int64_t>()[i] = is_real ? sequence.ids[i % length] : tokenizer_->padding();
    tokens.types.data<int64_t>()[i] = is_real ? sequence.types[i % length] : 0;
    tokens.real.data<float>()[i] = is_real ? 1 : 0;
  }
  return tokens;
}

}  // namespace burnish::data
