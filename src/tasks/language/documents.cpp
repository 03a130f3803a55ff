#include "tasks/language/documents.h"

#include <algorithm>
#include <atomic>

#include "core/errors.h"
#include "feed/batch.h"
#include "feed/corpus.h"

namespace burnish::tasks {
namespace {

using data::TokenIds;
using feed::Sequence;

// The memory for a language model's logits grows with the length, and a corpus loses nothing by a short one.
constexpr int64_t kCorpusLength = 128;

// The special tokens that a tokenizer puts around a text.
struct Frame {
  explicit Frame(const data::Tokenizer& tokenizer) {
    const TokenIds framed = tokenizer.framing().frame({{-1}}, INT32_MAX).ids;
    const auto text = std::ranges::find(framed, -1);
    before.assign(framed.begin(), text);
    after.assign(text + 1, framed.end());
  }

  int64_t size() const { return std::ssize(before) + std::ssize(after); }

  Sequence around(std::span<const int32_t> text) const {
    Sequence sequence{before};
    sequence.ids.insert(sequence.ids.end(), text.begin(), text.end());
    sequence.ids.insert(sequence.ids.end(), after.begin(), after.end());
    return sequence;
  }

  TokenIds before, after;
};

feed::Sequences read_corpus(const feed::TextSource& source) {
  const Frame frame(source.tokenizer());
  const int64_t length = source.settle_length(frame.size(), kCorpusLength);
  const auto block = static_cast<size_t>(length - frame.size());
  feed::Sequences::Writer writer;
  TokenIds pending;
  int64_t tokens = 0;
  feed::tokenize_corpus(source.table.plain_text, source.tokenizer(), [&](const TokenIds& ids) {
    tokens += std::ssize(ids);
    pending.insert(pending.end(), ids.begin(), ids.end());
    std::span<const int32_t> rest = pending;
    for (; rest.size() >= block; rest = rest.subspan(block)) writer.add(frame.around(rest.first(block)));
    pending.erase(pending.begin(), pending.end() - std::ssize(rest));
  });
  if (tokens == 0) reject("{}: it holds no tokens; give a file with text in it", source.table.source);
  if (!pending.empty()) writer.add(frame.around(pending));
  feed::Sequences sequences = writer.finish();
  note(source.notes, fmt::format("{}: its {} tokens, by {}, are cut into {} rows of {}", source.table.source, tokens,
                                 source.tokenizer().path(), sequences.samples(), length));
  return sequences;
}

// The prompt first, whatever the file's order.
std::vector<data::Column> texts_of_rows(const feed::TextSource& source) {
  const data::Table& table = source.table;
  if (table.find("messages") != nullptr && table.options.text_columns.empty())
    reject("{}: it holds chats, and burnish does not apply chat templates; give a prompt and a completion in each row",
           table.source);
  const data::Column* prompt = table.find_any({"prompt"});
  const data::Column* completion = table.find_any({"completion"});
  if (table.options.text_columns.empty() && prompt != nullptr) {
    const feed::Columns both = completion != nullptr ? feed::Columns{prompt, completion} : feed::Columns{prompt};
    if (completion != nullptr || table.columns.size() == 1) {
      source.use(both);
      return completion != nullptr ? std::vector{*prompt, *completion} : std::vector{*prompt};
    }
  }
  std::vector<data::Column> columns =
      source.text_columns(table.find_any({"text"}) != nullptr ? feed::find_text_columns : feed::all_text_columns);
  if (columns.size() > 2) {
    reject(
        "{}: {} of its columns hold text, where a language model takes a text, or a prompt and its completion; choose "
        "with --text-column",
        table.source, columns.size());
  }
  return columns;
}

feed::Sequences read_whole_texts(const feed::TextSource& source, const data::Column& column) {
  const Frame frame(source.tokenizer());
  const int64_t length = source.settle_length(frame.size());
  const auto block = static_cast<size_t>(length - frame.size());
  const data::RowText texts = column.texts();
  feed::Sequences::Writer writer;
  writer.add_rows(column.rows(), source.threads, [&](int64_t row) {
    const TokenIds ids = source.tokenizer().encode(texts(row));
    std::vector<Sequence> parts;
    for (size_t first = 0; first < ids.size() || parts.empty(); first += block)
      parts.push_back(frame.around(std::span(ids).subspan(first, std::min(block, ids.size() - first))));
    return parts;
  });
  feed::Sequences sequences = writer.finish();
  note(source.notes,
       fmt::format("{}: the text in '{}' is tokenized by {}, into rows of at most {} tokens{}", source.table.source,
                   column.name, source.tokenizer().path(), length,
                   sequences.samples() == column.rows()
                       ? ""
                       : fmt::format("; the long texts are split, which makes {} rows", sequences.samples())));
  return sequences;
}

// The prompt has the ids that generation will give it, and the completion ends in the token that stops generation.
feed::Sequences read_completions(const feed::TextSource& source, const data::Column& prompts,
                                 const data::Column& completions) {
  const data::Tokenizer& tokenizer = source.tokenizer();
  const Frame frame(tokenizer);
  const int64_t length = source.settle_length(frame.size() + 1);
  const data::RowText prompt_at = prompts.texts();
  const data::RowText completion_at = completions.texts();
  const TokenIds& end_ids = tokenizer.settings().end_ids;
  std::atomic<int64_t> cut = 0;
  feed::Sequences::Writer writer;
  writer.add_rows(prompts.rows(), source.threads, [&](int64_t row) {
    Sequence sequence{frame.before};
    std::ranges::copy(tokenizer.encode(prompt_at(row)), std::back_inserter(sequence.ids));
    if (std::ssize(sequence.ids) >= length) {
      reject(
          "{}: the prompt on {} has {} tokens, which leaves no room for its completion within {}; shorten it, or raise "
          "--max-length",
          prompts.place, prompts.place_of(row), sequence.ids.size(), length);
    }
    sequence.labels.assign(sequence.ids.size(), feed::kIgnoredLabel);
    TokenIds answer = tokenizer.encode(completion_at(row));
    if (!end_ids.empty() && (answer.empty() || std::ranges::count(end_ids, answer.back()) == 0))
      answer.push_back(end_ids[0]);
    cut += std::ssize(sequence.ids) + std::ssize(answer) > length ? 1 : 0;
    answer.resize(std::min<size_t>(answer.size(), length - sequence.ids.size()));
    for (TokenIds* part : {&sequence.ids, &sequence.labels}) part->insert(part->end(), answer.begin(), answer.end());
    return std::vector{sequence};
  });
  note(source.notes,
       fmt::format("{}: the model learns to follow '{}' with '{}', tokenized by {} to at most {} tokens{}",
                   source.table.source, prompts.name, completions.name, tokenizer.path(), length,
                   cut == 0 ? "" : fmt::format("; {} of the completions lose their end", cut.load())));
  return writer.finish();
}

}  // namespace

feed::Sequences read_documents(const feed::TextSource& source) {
  if (source.table.plain_text && source.table.options.text_columns.empty()) return read_corpus(source);
  const std::vector<data::Column> columns = texts_of_rows(source);
  return columns.size() == 1 ? read_whole_texts(source, columns[0]) : read_completions(source, columns[0], columns[1]);
}

feed::Sequences read_prompts(const feed::TextSource& source) {
  const data::Column column = texts_of_rows(source)[0];
  const Frame frame(source.tokenizer());
  const int64_t room =
      source.fixed_length > 0 ? source.fixed_length : source.tokenizer().positions().value_or(INT32_MAX);
  source.settle_length(frame.size());
  const data::RowText texts = column.texts();
  feed::Sequences::Writer writer;
  writer.add_rows(column.rows(), source.threads, [&](int64_t row) {
    Sequence sequence{frame.before};
    std::ranges::copy(source.tokenizer().encode(texts(row)), std::back_inserter(sequence.ids));
    if (sequence.ids.empty() || std::ssize(sequence.ids) >= room) {
      reject("{}: the prompt on {} has {} tokens, where the model can go on from 1 to {}; correct it", column.place,
             column.place_of(row), sequence.ids.size(), room - 1);
    }
    return std::vector{sequence};
  });
  return writer.finish();
}

}  // namespace burnish::tasks
