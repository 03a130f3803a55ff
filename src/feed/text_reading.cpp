#include "feed/text_reading.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <filesystem>

#include "core/errors.h"
#include "data/settings.h"
#include "data/text.h"
#include "feed/corpus.h"

namespace burnish::feed {
namespace {

Sequences read_texts(const TextSource& source, const std::vector<data::Column>& columns, bool joins) {
  const data::Framing& framing = source.tokenizer().framing();
  const int64_t added = framing.added_to(joins ? columns.size() : 1);
  const int64_t length = source.settle_length(added);
  std::vector<data::RowText> texts;
  Columns named;
  for (const data::Column& column : columns) named.push_back(&column);
  for (const data::Column& column : columns) {
    texts.push_back(column.texts());
    if (column.rows() != columns[0].rows())
      reject("{}: {} differ in their number of rows", source.table.source, names_of(named));
  }

  std::atomic<int64_t> cut = 0;
  const auto framed = [&](std::vector<data::TokenIds> parts) {
    int64_t tokens = added;
    for (const data::TokenIds& part : parts) tokens += std::ssize(part);
    cut += tokens > length ? 1 : 0;
    auto [ids, types] = framing.frame(std::move(parts), length);
    return Sequence{std::move(ids), std::move(types)};
  };
  Sequences::Writer writer;
  writer.add_rows(columns[0].rows(), source.threads, [&](int64_t row) {
    std::vector<data::TokenIds> parts;
    parts.reserve(texts.size());
    for (const data::RowText& text : texts)
      parts.push_back(source.tokenizer().encode(text(row), added == 0 && texts.size() == 1 ? length + 1 : length));
    if (joins) return std::vector{framed(std::move(parts))};
    std::vector<Sequence> sequences;
    sequences.reserve(parts.size());
    for (const data::TokenIds& part : parts) sequences.push_back(framed({part}));
    return sequences;
  });
  note(source.notes,
       fmt::format("{}: the text in {} is tokenized{} by {}, to at most {} tokens{}", source.table.source,
                   names_of(named), joins && columns.size() == 2 ? " as a pair" : "", source.tokenizer().path(), length,
                   cut == 0 ? "" : fmt::format("; {} of the texts are longer, and are cut", cut.load())));
  return writer.finish(joins ? 1 : std::ssize(columns));
}

data::TokenIds ids_in(const data::Column* column, int64_t row) {
  data::TokenIds ids;
  if (column == nullptr) return ids;
  const auto* lists = column->as<data::Ragged>();
  if (lists == nullptr)
    reject("{}: it holds {}, where a list for each row is needed", column->place, column->contents());
  for (const std::string& item : lists->items(row)) {
    const auto number = data::parse_number(item);
    if (!number || *number != std::floor(*number) || std::abs(*number) > INT32_MAX)
      reject("{}: {} holds {:?}, which is not a whole number; correct the data", column->place, column->place_of(row),
             item);
    ids.push_back(static_cast<int32_t>(*number));
  }
  return ids;
}

}  // namespace

int64_t TextSource::settle_length(int64_t added, int64_t cap) const {
  const int64_t asked = table.options.max_length != 0 ? table.options.max_length : recipe.max_length;
  const int64_t limit = fixed_length > 0 ? fixed_length : tokenizer().positions().value_or(asked);
  if (asked > limit) reject("the maximum length is {}, but the model takes at most {} tokens; lower it", asked, limit);
  const int64_t length = asked != 0         ? asked
                         : fixed_length > 0 ? fixed_length
                                            : std::min(cap, tokenizer().usual_length());
  if (length <= added)
    reject("a maximum length of {} leaves no room for text beside {} special tokens; raise it", length, added);
  return recipe.max_length = length;
}

void TextSource::use(const Columns& columns) const {
  recipe.columns.clear();
  for (const data::Column* column : columns) recipe.columns.push_back(column->name);
  Columns unused;
  for (const data::Column& column : table.columns) {
    if (std::ranges::count(columns, &column) + std::ranges::count(targets, &column) == 0 &&
        column.as<data::Text>() != nullptr)
      unused.push_back(&column);
  }
  if (!unused.empty() && table.options.text_columns.empty())
    note(notes,
         fmt::format("{}: the text in {} is left out, unless --text-column names it", table.source, names_of(unused)));
}

std::vector<data::Column> TextSource::text_columns(decltype(find_text_columns) find) const {
  if (table.plain_text && table.options.text_columns.empty() && targets.empty())
    return {lines_of(table.plain_text, table.source)};
  const Columns found = find(table, targets, recipe.columns);
  if (found.empty()) reject("{}: it has neither text nor token ids; it holds {}", table.source, table.contents());
  use(found);
  std::vector<data::Column> columns;
  for (const data::Column* column : found) columns.push_back(*column);
  return columns;
}

Sequences read_joined_texts(const TextSource& source) {
  const size_t recorded = source.recipe.columns.size();
  const std::vector<data::Column> columns = source.text_columns(find_text_columns);
  if (columns.size() > 2) {
    Columns named;
    for (const data::Column& column : columns) named.push_back(&column);
    reject("{}: {} hold text, where a model takes one text or a pair; choose with --text-column", source.table.source,
           names_of(named));
  }
  if (recorded != 0 && recorded != columns.size() && source.table.options.text_columns.empty()) {
    reject("{}: the model was trained on {}, and this has {}; name the columns with --text-column", source.table.source,
           recorded == 1 ? "single texts" : "pairs of texts",
           recorded == 1 ? "two columns of text" : "one column of text");
  }
  return read_texts(source, columns, true);
}

Sequences read_texts_apart(
    const TextSource& source,
    const std::function<std::vector<std::string>(const std::vector<data::Column>&)>& prompts_for) {
  std::vector<data::Column> columns = source.text_columns(all_text_columns);
  const std::vector<std::string> prompts = prompts_for(columns);
  for (size_t i = 0; i < columns.size(); ++i) {
    if (prompts[i].empty()) continue;
    note(source.notes, fmt::format("each text in '{}' gets the model's prompt {:?}", columns[i].name, prompts[i]));
    columns[i].kind = data::Text{
        columns[i].rows(), [prompt = prompts[i], at = columns[i].texts()](int64_t row) { return prompt + at(row); }};
  }
  return read_texts(source, columns, false);
}

Sequences read_token_lists(const data::Table& table, const data::Column& ids, const data::Column* labels,
                           int64_t most_length) {
  Sequences::Writer writer;
  for (int64_t row = 0; row < ids.rows(); ++row) {
    const Sequence given{ids_in(&ids, row), ids_in(table.find("token_type_ids"), row), ids_in(labels, row)};
    const data::TokenIds mask = ids_in(table.find("attention_mask"), row);
    for (const data::TokenIds* other : {&given.types, &given.labels, &mask}) {
      if (other->empty() || other->size() == given.ids.size()) continue;
      reject("{}: {} has {} tokens, and another of its lists has {}; give them one length", ids.place,
             ids.place_of(row), given.ids.size(), other->size());
    }
    Sequence kept;
    for (size_t i = 0; i < given.ids.size(); ++i) {
      if (!mask.empty() && mask[i] == 0) continue;
      kept.ids.push_back(given.ids[i]);
      if (!given.types.empty()) kept.types.push_back(given.types[i]);
      if (!given.labels.empty()) kept.labels.push_back(given.labels[i]);
    }
    if (std::ssize(kept.ids) > most_length)
      reject("{}: {} has {} tokens, but the model takes at most {}; cut it", ids.place, ids.place_of(row),
             kept.ids.size(), most_length);
    writer.add(kept);
  }
  return writer.finish();
}

std::string tokenizer_beside(const std::string& model_path) {
  const std::string own =
      data::file_beside(model_path, std::filesystem::path(model_path).stem().string() + ".tokenizer.json");
  return own.empty() ? data::file_beside(model_path, "tokenizer.json") : own;
}

void open_tokenizer(std::optional<TextRecipe>& recipe, const data::Table& table, const std::string& model_path) {
  const std::string& asked = table.options.tokenizer;
  if (recipe && recipe->tokenizer && (asked.empty() || asked == recipe->tokenizer->path())) return;
  const std::string path = asked.empty() ? tokenizer_beside(model_path) : asked;
  if (path.empty())
    reject("{}: it holds text, and there is no tokenizer.json beside the model; give one with --tokenizer",
           table.source);
  if (recipe) {
    recipe->tokenizer = std::make_shared<const data::Tokenizer>(path, recipe->settings);
    if (recipe->tokenizer->checksum() == recipe->tokenizer_checksum) return;
    if (asked.empty()) {
      reject(
          "{}: it is not the tokenizer that the model was trained with; put that one beside the model, or give it with "
          "--tokenizer",
          path);
    }
  }
  const auto tokenizer = std::make_shared<const data::Tokenizer>(path, model_path);
  if (!recipe) recipe.emplace();
  recipe->tokenizer = tokenizer;
  recipe->settings = tokenizer->settings();
  recipe->tokenizer_checksum = tokenizer->checksum();
}

}  // namespace burnish::feed
