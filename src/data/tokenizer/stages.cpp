#include "data/tokenizer/stages.h"

#include <fmt/format.h>

namespace burnish::data {

std::vector<Setting> stages_in(const Setting& setting, const std::string& key) {
  constexpr size_t kMostStages = 256;
  if (!setting) return {};
  if (setting["type"].text() != "Sequence") return {setting};
  std::vector<Setting> stages;
  for (const Setting& part : setting[key].list()) {
    for (Setting& stage : stages_in(part, key)) stages.push_back(std::move(stage));
    if (stages.size() > kMostStages) refuse_unsupported(setting, fmt::format("more than {} stages", kMostStages));
  }
  return stages;
}

void require_modest_growth(size_t before, size_t after, const Setting& setting) {
  constexpr size_t kMostGrowth = 32;  // one ligature is 11 times as long in a compatible normal form
  constexpr size_t kSpareBytes = 1024;
  if (after > kMostGrowth * before + kSpareBytes) {
    setting.refuse(fmt::format("makes a text more than {} times as long; correct the file", kMostGrowth));
  }
}

std::string affix_in(const Setting& setting, const std::optional<std::string>& otherwise) {
  constexpr size_t kLongest = 256;
  std::string text = otherwise ? setting.text_or(*otherwise) : setting.text();
  if (text.size() > kLongest) setting.refuse(fmt::format("is longer than {} bytes; correct the file", kLongest));
  return text;
}

bool add_byte_tokens(const Vocabulary& vocabulary, std::string_view bytes, Stretch part, std::vector<Piece>& pieces) {
  const size_t before = pieces.size();
  for (const unsigned char byte : bytes) {
    const auto id = id_in(vocabulary, fmt::format("<0x{:02X}>", byte));
    if (!id) {
      pieces.resize(before);
      return false;
    }
    pieces.push_back({*id, part});
  }
  return true;
}

int32_t required_id(const Vocabulary& vocabulary, const std::string& token, const Setting& setting) {
  const auto id = id_in(vocabulary, token);
  if (!id) setting.refuse(fmt::format("needs the token {:?}, which the vocabulary lacks; correct the file", token));
  return *id;
}

void refuse_unsupported(const Setting& setting, std::string_view kind) {
  setting.refuse(fmt::format("is {}, which is not supported; tokenize the texts first, and give input_ids", kind));
}

}  // namespace burnish::data
