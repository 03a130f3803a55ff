#include "data/settings_record.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace burnish::data {
namespace {

double finite_number(const Setting& setting) {
  if (!std::isfinite(setting.number())) setting.refuse("must be finite; correct the file");
  return setting.number();
}

}  // namespace

SettingsRecord::SettingsRecord(int64_t version) : json_(fmt::format(R"({{"version":{})", version)) {}

SettingsRecord::SettingsRecord(Setting stored, int64_t newest) : stored_(std::move(stored)) {
  const Setting version = take("version");
  if (version.count() > newest) {
    version.refuse(fmt::format("is {}, and this release reads up to {}; upgrade burnish", version.count(), newest));
  }
}

void SettingsRecord::finish_reading() const {
  stored_->for_each_key([&](const std::string& key, const Setting& value) {
    if (std::ranges::count(taken_, key) == 0) value.refuse("is not a known setting; correct the file");
  });
}

void SettingsRecord::write(const char* name, std::string_view value) {
  json_ += fmt::format(R"(,"{}":{})", name, value);
}

Setting SettingsRecord::take(const char* name, bool may_be_null) {
  taken_.emplace_back(name);
  Setting value = (*stored_)[name];
  if (!value && !may_be_null) value.refuse("is missing; correct the file");
  return value;
}

void SettingsRecord::field(const char* name, bool& value) {
  if (!stored_) return write(name, value ? "true" : "false");
  value = take(name).flag_or(false);
}

void SettingsRecord::field(const char* name, std::optional<bool>& value) {
  if (!stored_) return write(name, value ? fmt::to_string(*value) : "null");
  const Setting setting = take(name, true);
  value = setting ? std::optional(setting.flag_or(false)) : std::nullopt;
}

void SettingsRecord::field(const char* name, double& value) {
  if (!stored_) return write(name, fmt::to_string(value));
  value = finite_number(take(name));
}

void SettingsRecord::field(const char* name, std::vector<double>& values) {
  if (!stored_) return write(name, fmt::format("[{}]", fmt::join(values, ",")));
  values.clear();
  for (const Setting& element : take(name).list()) values.push_back(finite_number(element));
}

void SettingsRecord::field(const char* name, std::vector<int32_t>& counts) {
  if (!stored_) return write(name, fmt::format("[{}]", fmt::join(counts, ",")));
  counts.clear();
  for (const Setting& element : take(name).list()) counts.push_back(element.count());
}

void SettingsRecord::field(const char* name, int64_t& value, int64_t least, int64_t most) {
  if (!stored_) return write(name, fmt::to_string(value));
  const Setting setting = take(name);
  value = setting.count();
  if (value < least || value > most)
    setting.refuse(fmt::format("must be from {} to {}; correct the file", least, most));
}

void SettingsRecord::field(const char* name, std::optional<int64_t>& count) {
  if (!stored_) return write(name, count ? fmt::to_string(*count) : "null");
  const Setting setting = take(name, true);
  count = setting ? std::optional<int64_t>(setting.count()) : std::nullopt;
}

size_t SettingsRecord::choice(const char* name, size_t index, std::initializer_list<std::string_view> names) {
  if (!stored_) {
    write(name, fmt::format(R"("{}")", names.begin()[index]));
    return index;
  }
  const Setting setting = take(name);
  const auto* found = std::ranges::find(names, setting.text());
  if (found == names.end())
    setting.refuse(fmt::format("must be one of {}; correct the file", fmt::join(names.begin(), names.end(), ", ")));
  return found - names.begin();
}

}  // namespace burnish::data
