#include "tasks/tag/sentences.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "core/errors.h"
#include "data/text.h"

namespace burnish::tasks {
namespace {

const data::Column* first_named(const data::Table& table, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (const data::Column* column = table.find_any({name})) return column;
  }
  return nullptr;
}

std::vector<std::string> split_at(std::string_view text, std::string_view separators) {
  std::vector<std::string> items;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(text.find_first_of(separators, begin), text.size());
    if (end > begin) items.emplace_back(text.substr(begin, end - begin));
  }
  return items;
}

// Python and pandas put commas between the items, and NumPy does not.
std::vector<std::string> quoted_items(std::string_view list) {
  std::vector<std::string> items;
  for (size_t at = list.find_first_of("'\""); at < list.size(); at = list.find_first_of("'\"", at + 1)) {
    std::string& item = items.emplace_back();
    for (const char quote = list[at++]; at < list.size() && list[at] != quote; ++at)
      item += list[at] == '\\' && at + 1 < list.size() ? list[++at] : list[at];
  }
  return items;
}

std::vector<std::string> items_in_cell(std::string_view cell) {
  cell = data::trimmed(cell);
  if (cell.size() >= 2 && cell.starts_with('[') && cell.ends_with(']')) {
    const std::string_view inside = cell.substr(1, cell.size() - 2);
    if (inside.starts_with('\'') || inside.starts_with('"')) return quoted_items(inside);
    if (inside.find_first_not_of("-0123456789, \n") == std::string_view::npos) return split_at(inside, ", \n");
  }
  return split_at(cell, " \t\r\n");
}

Sentence joined_words(const std::vector<std::string>& words) {
  Sentence sentence;
  for (const std::string& word : words) {
    if (!sentence.words.empty()) sentence.text += ' ';
    sentence.words.push_back({sentence.text.size(), sentence.text.size() + word.size()});
    sentence.text += word;
  }
  return sentence;
}

Sentence split_by(const data::Tokenizer& tokenizer, std::string text) {
  Sentence sentence{std::move(text)};
  const data::Encoding tokens = tokenizer.encode_with_offsets(sentence.text);
  for (size_t first = 0, last = 0; first < tokens.ids.size(); first = ++last) {
    while (last + 1 < tokens.ids.size() && tokens.words[last + 1] == tokens.words[first]) ++last;
    const size_t begin = tokens.offsets[first].begin;
    const std::string_view word =
        data::trimmed(std::string_view(sentence.text).substr(begin, tokens.offsets[last].end - begin));
    if (word.find_first_not_of("\r\n") == std::string_view::npos) continue;
    const auto offset = static_cast<size_t>(word.data() - sentence.text.data());
    sentence.words.push_back({offset, offset + word.size()});
  }
  return sentence;
}

// A byte-level tokenizer spells a word on its own otherwise than after a space, which is how the model knows it.
void spell_words_as_in_running_text(feed::TextRecipe& recipe) {
  if (recipe.settings.adds_prefix_space == true || recipe.tokenizer->encode("a") == recipe.tokenizer->encode(" a"))
    return;
  recipe.settings.adds_prefix_space = true;
  recipe.tokenizer = std::make_shared<const data::Tokenizer>(recipe.tokenizer->path(), recipe.settings);
}

// Each window tags some words, and sees a few more on either side of them.
std::vector<feed::Sequence> windows_over(const data::Tokenizer& tokenizer, const Sentence& sentence,
                                         const std::vector<int32_t>& classes, int64_t length) {
  const data::Framing& framing = tokenizer.framing();
  const int64_t room = length - framing.added_to(1), context = room / 8;
  const auto count = std::ssize(sentence.words);
  std::vector<data::TokenIds> tokens;
  std::vector<int64_t> starts{0};
  for (int64_t i = 0; i < count; ++i) {
    const std::string word(sentence.between(i, i + 1));
    data::TokenIds& ids = tokens.emplace_back(tokenizer.encode_words({&word, 1}).ids);
    ids.resize(std::min(std::ssize(ids), room - 2 * context));
    starts.push_back(starts.back() + std::ssize(ids));
  }
  std::vector<feed::Sequence> windows;
  for (int64_t first = 0, end = 0; first < count || windows.empty(); first = end) {
    int64_t seen_first = first, seen_end = first;
    while (seen_first > 0 && starts[first] - starts[seen_first - 1] <= context) --seen_first;
    while (seen_end < count && starts[seen_end + 1] - starts[seen_first] <= room) ++seen_end;
    end = seen_end;
    while (seen_end < count && end > first + 1 && starts[seen_end] - starts[end - 1] <= context) --end;

    data::TokenIds ids;
    for (int64_t i = seen_first; i < seen_end; ++i) ids.insert(ids.end(), tokens[i].begin(), tokens[i].end());
    auto [framed, types] = framing.frame({std::move(ids)}, length);
    data::TokenIds labels(std::max<size_t>(framed.size(), 1), feed::kIgnoredLabel);
    for (int64_t i = first; i < end; ++i) labels[framing.added_before() + starts[i] - starts[seen_first]] = classes[i];
    windows.push_back({std::move(framed), std::move(types), std::move(labels)});
  }
  return windows;
}

class SentenceReader {
 public:
  SentenceReader(const data::Column* tags, const TagSet& tag_set, std::string_view advice)
      : tags_(tags), tag_set_(tag_set), advice_(advice) {}

  feed::Sequences read(const feed::TextSource& source) {
    spell_words_as_in_running_text(source.recipe);
    open(source);
    const int64_t length = source.settle_length(source.tokenizer().framing().added_to(1));
    std::vector<int64_t> windows(column_.rows());
    feed::Sequences::Writer writer;
    writer.add_rows(column_.rows(), source.threads, [&](int64_t row) {
      const Sentence sentence = sentences->at(row);
      std::vector<feed::Sequence> made = windows_over(source.tokenizer(), sentence, classes_of(row, sentence), length);
      windows[row] = std::ssize(made);
      return made;
    });
    std::partial_sum(windows.begin(), windows.end(), std::back_inserter(sentences->first_windows));
    const auto is_long = [](int64_t count) { return count > 1; };
    if (const auto found = std::ranges::find_if(windows, is_long); found != windows.end()) {
      first_long = fmt::format("{}: {} has more than {} tokens", column_.place,
                               column_.place_of(found - windows.begin()), length);
      note(source.notes, fmt::format("{}: {} of the sentences have more than {} tokens, and are tagged in windows",
                                     source.table.source, std::ranges::count_if(windows, is_long), length));
    }
    return writer.finish();
  }

  std::shared_ptr<Sentences> sentences = std::make_shared<Sentences>();
  std::string first_long;

 private:
  void open(const feed::TextSource& source) {
    const data::Column* words = words_column(source.table);
    if (words != nullptr) {
      source.use({words});
      column_ = *words;
    } else {
      const std::vector<data::Column> texts = source.text_columns(feed::find_text_columns);
      if (texts.size() > 1)
        reject("{}: it has {} columns of text; name the one to tag with --text-column", source.table.source,
               texts.size());
      column_ = texts[0];
    }
    if (tags_ != nullptr && tags_->rows() != column_.rows())
      reject("{}: it has {} rows of tags for {} sentences", tags_->place, tags_->rows(), column_.rows());
    if (words != nullptr || tags_ != nullptr) {
      sentences->at = [column = column_](int64_t row) { return joined_words(items_of(column, row)); };
    } else {
      sentences->at = [texts = column_.texts(), tokenizer = source.recipe.tokenizer](int64_t row) {
        return split_by(*tokenizer, texts(row));
      };
    }
  }

  std::vector<int32_t> classes_of(int64_t row, const Sentence& sentence) const {
    if (tags_ == nullptr) return std::vector<int32_t>(sentence.words.size());
    const std::vector<std::string> tags = items_of(*tags_, row);
    if (tags.size() != sentence.words.size()) {
      reject("{}: {} has {} tags for {} words; give each word one", tags_->place, tags_->place_of(row), tags.size(),
             sentence.words.size());
    }
    return tag_set_.classes_of(tags, [&](const std::string& tag) {
      const Classes& classes = tag_set_.classes();
      reject("{}: the sentence at {} has the tag {:?}, which is none of the model's, {}; correct it{}", tags_->place,
             tags_->place_of(row), tag,
             classes.names.empty() ? fmt::format("0 to {}", classes.count - 1) : LabelSet{classes.names}.listed(),
             advice_);
    });
  }

  const data::Column* tags_;
  const TagSet& tag_set_;
  std::string_view advice_;
  data::Column column_;
};

// The loader was made with a sample for each window.
void make_sentences_the_samples(feed::Loader& loader, const std::shared_ptr<const Sentences>& sentences) {
  const auto windows_in = [sentences](feed::Samples samples) {
    std::vector<int64_t> windows;
    for (const int64_t sample : samples) {
      for (int64_t i = 0; i < sentences->windows_of(sample); ++i)
        windows.push_back(sentences->first_windows[sample] + i);
    }
    return windows;
  };
  loader.samples = std::ssize(sentences->first_windows) - 1;
  loader.collators = {[windows_in, of_windows = loader.collators](feed::Batch& batch, const auto& augmentation) {
    std::vector<int64_t> samples = std::exchange(batch.samples, windows_in(batch.samples));
    for (const feed::Collator& collator : of_windows) collator(batch, augmentation);
    batch.samples = std::move(samples);
  }};
  if (!loader.length_of) return;
  loader.length_of = [sentences, of_window = loader.length_of](int64_t sample) {
    return of_window(sentences->first_windows[sample]);
  };
}

}  // namespace

const data::Column* words_column(const data::Table& table) {
  const std::vector<std::string>& asked = table.options.text_columns;
  const data::Column* usual = first_named(table, {"tokens", "words"});
  const data::Column* column = asked.size() == 1 ? table.find(asked[0]) : asked.empty() ? usual : nullptr;
  if (column == nullptr) return nullptr;
  const auto* lists = column->as<data::Ragged>();
  const bool holds_words = lists != nullptr ? lists->item == data::Ragged::Item::Word
                                            : column == usual && column->as<data::Text>() != nullptr;
  return holds_words ? column : nullptr;
}

const data::Column* tags_column(const data::Table& table) {
  return first_named(table, {"tags", "ner_tags", "labels", "ner", "label", "upos", "pos_tags"});
}

std::vector<std::string> items_of(const data::Column& column, int64_t row) {
  if (const auto* lists = column.as<data::Ragged>()) return lists->items(row);
  if (column.as<data::Text>() != nullptr) return items_in_cell(column.texts()(row));
  const data::Dense numbers = column.dense();
  const Array values = Array::uninitialized({numbers.type.dtype, {numbers.type.size() / numbers.rows()}});
  numbers.read(row, 1, values.data());
  std::vector<std::string> items;
  items.reserve(values.size());
  for (int64_t i = 0; i < values.size(); ++i) items.push_back(fmt::to_string(values.get<double>(i)));
  return items;
}

std::string_view Sentence::between(int64_t first, int64_t end) const {
  return std::string_view(text).substr(words[first].begin, words[end - 1].end - words[first].begin);
}

feed::Loader load_sentences(const data::Table& table, const data::Column* tags, const TagSet& tag_set,
                            std::string_view advice, feed::Request request, feed::InputRecipe& recipe) {
  if (!feed::reads_text(request, table, recipe))
    reject("{}: a tagger needs sentences, as CoNLL or as `tokens` with `tags`; it holds {}", table.source,
           table.contents());
  SentenceReader reader(tags, tag_set, advice);
  request.read_text = std::bind_front(&SentenceReader::read, &reader);
  feed::Loader loader = feed::load_inputs(table, request, recipe).loader;
  loader.size();
  if (!reader.first_long.empty() && (loader.most_samples > 0 || !loader.may_pad)) {
    reject(
        "{}, and the model cannot take its windows as one batch; split the sentence, or export the model with a "
        "free batch axis and an attention mask",
        reader.first_long);
  }
  make_sentences_the_samples(loader, reader.sentences);
  loader.context = reader.sentences;
  loader.add_target("labels", [](feed::Batch& batch) { return batch.tokens.labels; });
  return loader;
}

}  // namespace burnish::tasks
