#include "data/tokenizer/framing.h"

#include <fmt/format.h>

#include <algorithm>

namespace burnish::data {
namespace {

// From ["[CLS]", 101].
TokenIds id_of(const Setting& token) {
  const std::vector<Setting> fields = token.list();
  if (fields.size() != 2) token.refuse("must be a token and its id; correct the file");
  return {fields[1].count()};
}

}  // namespace

Framing::Framing(const Setting& file, bool keeps_ends) : keeps_ends_(keeps_ends) {
  const std::string strategy = file["truncation"]["strategy"].text_or("LongestFirst");
  if (strategy == "OnlyFirst" || strategy == "OnlySecond") {
    cut_first_ = strategy == "OnlyFirst" ? 0 : 1;
  } else if (strategy != "LongestFirst") {
    refuse_unsupported(file["truncation"]["strategy"], strategy);
  }
  for (const Setting& stage : stages_in(file["post_processor"], "processors")) read_processor(stage);
}

void Framing::read_processor(const Setting& setting) {
  const std::string type = setting["type"].text();
  if (type == "ByteLevel") return;  // it changes only the tokens' offsets
  if (added_to(2) > 0) refuse_unsupported(setting, "a second " + type);
  if (type == "TemplateProcessing") {
    single_ = read_template(setting["single"], setting["special_tokens"]);
    pair_ = read_template(setting["pair"], setting["special_tokens"]);
    const auto is_second = [](const Part& part) { return part.text == size_t{1}; };
    if (std::ranges::any_of(single_, is_second)) setting["single"].refuse("names a second text; correct the file");
    return;
  }
  if (type != "BertProcessing" && type != "RobertaProcessing") refuse_unsupported(setting, type);
  const Part start{.special = id_of(setting["cls"])};
  const Part end{.special = id_of(setting["sep"])};
  single_ = {start, {0, 0}, end};
  pair_ = type == "BertProcessing" ? Template{start, {0, 0}, end, {1, 1}, {.type = 1, .special = end.special}}
                                   : Template{start, {0, 0}, end, end, {1, 0}, end};
}

Framing::Template Framing::read_template(const Setting& parts, const Setting& special_tokens) {
  constexpr size_t kMostTokens = 4096;
  Template result;
  size_t tokens = 0;
  for (const Setting& part : parts.list()) {
    if (const Setting text = part["Sequence"]) {
      const size_t which = text["id"].text() == "A" ? 0 : 1;
      if (std::ranges::count(result, std::optional(which), &Part::text) > 0)
        refuse_unsupported(part, "a text that is repeated");
      result.push_back({which, text["type_id"].count()});
      continue;
    }
    const Setting token = part["SpecialToken"];
    const Setting ids = special_tokens[token["id"].text()]["ids"];
    if (!ids) ids.refuse("is missing; correct the file");
    result.push_back({.type = token["type_id"].count()});
    for (const Setting& id : ids.list()) result.back().special.push_back(id.count());
    tokens += std::max<size_t>(result.back().special.size(), 1);
    if (tokens > kMostTokens) refuse_unsupported(parts, fmt::format("more than {} special tokens", kMostTokens));
  }
  if (result.empty()) parts.refuse("is missing; correct the file");
  return result;
}

int64_t Framing::added_to(size_t texts) const {
  int64_t count = 0;
  for (const Part& part : texts == 1 ? single_ : pair_) count += std::ssize(part.special);
  return count;
}

int64_t Framing::added_before() const {
  int64_t count = 0;
  for (auto part = single_.begin(); part != single_.end() && !part->text; ++part) count += std::ssize(part->special);
  return count;
}

void Framing::truncate(std::vector<TokenIds>& texts, int64_t room) const {
  const auto keep = [&](TokenIds& ids, int64_t most) {
    const int64_t excess = std::max<int64_t>(std::ssize(ids) - most, 0);
    const auto first = keeps_ends_ ? ids.begin() : ids.end() - excess;
    ids.erase(first, first + excess);
  };
  if (texts.size() == 1) return keep(texts[0], room);
  const size_t yielding = cut_first_.value_or(texts[0].size() > texts[1].size() ? 0 : 1);
  keep(texts[1 - yielding], cut_first_ ? room : room / 2);
  keep(texts[yielding], room - std::ssize(texts[1 - yielding]));
}

Sequence Framing::frame(std::vector<TokenIds> texts, int64_t max_length) const {
  truncate(texts, max_length - added_to(texts.size()));
  Sequence sequence;
  for (const Part& part : texts.size() == 1 ? single_ : pair_) {
    const TokenIds& ids = part.text ? texts[*part.text] : part.special;
    sequence.ids.insert(sequence.ids.end(), ids.begin(), ids.end());
    sequence.types.resize(sequence.ids.size(), part.type);
  }
  return sequence;
}

}  // namespace burnish::data
