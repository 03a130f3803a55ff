#include "tasks/language/documents.h"

#include <algorithm>
#include <atomic>

#include "core/errors.h"
#include "data/text.h"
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

std::vector<data::Column> texts_of_rows(const feed::TextSource& source) {
  const data::Table& table = source.table;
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

ChatFormat chat_format_for(const feed::TextSource& source, const std::string& model_path) {
  std::optional<ChatFormat> chat = ChatFormat::of(source.recipe.tokenizer, model_path);
  if (!chat) {
    reject(
        "{}: it holds messages, and the model has no chat template; put its chat_template.jinja beside {}, or give a "
        "prompt and a completion as text",
        source.table.source, source.tokenizer().path());
  }
  return *std::move(chat);
}

// Answers share a sequence for as long as each one's prompt begins with all that came before it, token for token.
std::vector<Sequence> sequences_of(const std::vector<ChatFormat::Turn>& turns) {
  std::vector<Sequence> sequences;
  for (const auto& [prompt, answer] : turns) {
    if (sequences.empty() || std::ranges::mismatch(sequences.back().ids, prompt).in1 != sequences.back().ids.end())
      sequences.emplace_back();
    Sequence& sequence = sequences.back();
    sequence.ids = prompt;
    sequence.labels.resize(prompt.size(), feed::kIgnoredLabel);
    for (TokenIds* part : {&sequence.ids, &sequence.labels}) part->insert(part->end(), answer.begin(), answer.end());
  }
  return sequences;
}

feed::Sequences read_answers(const feed::TextSource& source, const DialogueColumns& columns,
                             const std::string& model_path) {
  const auto chat = columns.are_chats() ? std::optional(chat_format_for(source, model_path)) : std::nullopt;
  const Dialogues dialogues(source.table, columns, source.tokenizer(), chat);
  const int64_t length = source.settle_length(Frame(source.tokenizer()).size() + 1);
  feed::Columns answers = columns.all();
  std::erase(answers, columns.prompt);
  if (answers.empty()) reject("{}: its prompts have no answers to learn; add a 'completion'", source.table.source);
  std::atomic<int64_t> cut = 0;
  feed::Sequences::Writer writer;
  writer.add_rows(dialogues.rows(), source.threads, [&](int64_t row) {
    std::vector<Sequence> sequences;
    bool is_cut = false;
    for (const data::Column* column : answers) {
      std::vector<ChatFormat::Turn> turns = dialogues.turns(row, *column);
      const auto has_no_room = [&](const ChatFormat::Turn& turn) { return std::ssize(turn.prompt) >= length; };
      if (has_no_room(turns[0])) {
        reject(
            "{}: the prompt has {} tokens, which leaves no room for its answer within {}; shorten it, or raise "
            "--max-length",
            dialogues.place_of(row), turns[0].prompt.size(), length);
      }
      is_cut = std::erase_if(turns, has_no_room) > 0 || is_cut;
      std::ranges::move(sequences_of(turns), std::back_inserter(sequences));
    }
    for (Sequence& sequence : sequences) {
      if (std::ssize(sequence.ids) <= length) continue;
      sequence.ids.resize(length);
      sequence.labels.resize(length);
      is_cut = true;
    }
    cut += is_cut ? 1 : 0;
    return sequences;
  });
  const std::string lesson =
      columns.rejected != nullptr   ? fmt::format("to prefer '{}' to '{}'", answers[0]->name, answers[1]->name)
      : columns.messages != nullptr ? fmt::format("the assistant's answers in '{}'", answers[0]->name)
                                    : fmt::format("to follow '{}' with '{}'", columns.prompt->name, answers[0]->name);
  note(source.notes,
       fmt::format("{}: the model learns {}, {}tokenized by {} to at most {} tokens{}", source.table.source, lesson,
                   chat ? fmt::format("laid out by {} and ", chat->place()) : "", source.tokenizer().path(), length,
                   cut == 0 ? "" : fmt::format("; {} of the rows lose the end of their answers", cut.load())));
  return writer.finish(std::ssize(answers));
}

}  // namespace

feed::Sequences read_documents(const feed::TextSource& source, const std::string& model_path) {
  if (source.table.plain_text && source.table.options.text_columns.empty()) return read_corpus(source);
  const DialogueColumns named = DialogueColumns::of(source.table);
  if (named.are_chats() || named.answer != nullptr) {
    source.use(named.all());
    return read_answers(source, named, model_path);
  }
  const std::vector<data::Column> columns = texts_of_rows(source);
  return columns.size() == 1 ? read_whole_texts(source, columns[0])
                             : read_answers(source, {nullptr, &columns[0], &columns[1]}, model_path);
}

Prompts read_prompts(const feed::TextSource& source, const std::string& model_path, bool prompts_are_raw) {
  DialogueColumns columns = DialogueColumns::of(source.table);
  std::vector<data::Column> texts;
  if (columns.all().empty()) {
    texts = texts_of_rows(source);
    columns.prompt = &texts[0];
  } else {
    source.use(columns.all());
  }
  Prompts prompts;
  if (columns.are_chats()) {
    prompts.chat = chat_format_for(source, model_path);
  } else if (columns.prompt != nullptr && !data::same_word(columns.prompt->name, "text") && !prompts_are_raw) {
    prompts.chat = ChatFormat::of(source.recipe.tokenizer, model_path);
  }
  if (columns.prompt != nullptr) columns.answer = columns.rejected = nullptr;
  const Dialogues dialogues(source.table, columns, source.tokenizer(), prompts.chat);
  const int64_t room =
      source.fixed_length > 0 ? source.fixed_length : source.tokenizer().positions().value_or(INT32_MAX);
  source.settle_length(Frame(source.tokenizer()).size());
  feed::Sequences::Writer writer;
  writer.add_rows(dialogues.rows(), source.threads, [&](int64_t row) {
    const Sequence sequence{dialogues.prompt(row)};
    if (sequence.ids.empty() || std::ssize(sequence.ids) >= room) {
      reject("{}: the prompt has {} tokens, where the model can go on from 1 to {}; correct it",
             dialogues.place_of(row), sequence.ids.size(), room - 1);
    }
    return std::vector{sequence};
  });
  prompts.sequences = writer.finish();
  return prompts;
}

}  // namespace burnish::tasks
