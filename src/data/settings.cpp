#include "data/settings.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "core/errors.h"
#include "core/json_limits.h"
#include "data/bytes.h"
#include "data/text.h"

namespace burnish::data {

namespace {

// It stands for Infinity, and is as long, so that the places in the parser's messages stay right.
constexpr std::string_view kHugeText = "1.79e308";
constexpr double kHuge = 1.79e308;

// Python writes Infinity and NaN, which JSON lacks.
std::string as_strict_json(std::string_view text) {
  std::string strict;
  size_t copied = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') {
      for (++i; i < text.size() && text[i] != '"'; ++i) i += text[i] == '\\' ? 1 : 0;
    } else if (text[i] == 'I' || text[i] == 'N') {
      const std::string_view word = text[i] == 'I' ? "Infinity" : "NaN";
      if (!text.substr(i).starts_with(word)) continue;
      strict.append(text.substr(copied, i - copied)).append(text[i] == 'I' ? kHugeText : "null");
      copied = i + word.size();
      i = copied - 1;
    }
  }
  return strict.append(text.substr(copied));
}

}  // namespace

Setting Setting::read(const std::string& path) {
  const Array bytes = read_bytes(path);
  if (looks_binary(bytes)) reject("{}: this is not a JSON file; check the path", path);
  return parse(text_of(decoded_text(bytes, path)), path);
}

Setting Setting::parse(std::string_view text, const std::string& place) {
  if (const auto excess = json_excess(text)) reject("{}: it {}; check the path", place, *excess);
  Setting root;
  root.file_ = std::make_shared<const std::string>(place);
  try {
    root.value_ = std::make_shared<const nlohmann::json>(nlohmann::json::parse(as_strict_json(text)));
  } catch (const nlohmann::json::exception& error) {
    const std::string_view cause = error.what();
    reject("{}: it is not valid JSON ({}); correct it, or copy it again", place,
           cause.substr(cause.find(' ') + 1, cause.find(':') - cause.find(' ') - 1));
  }
  return root;
}

Setting::operator bool() const { return value_ && !value_->is_null(); }

Setting Setting::child(const nlohmann::json* value, std::string place) const {
  Setting result;
  result.value_ = {value_, value};
  result.file_ = file_;
  result.place_ = std::move(place);
  return result;
}

Setting Setting::operator[](const std::string& key) const {
  const bool has_key = value_ && value_->contains(key);
  return child(has_key ? &value_->at(key) : nullptr, place_.empty() ? key : place_ + "." + key);
}

bool Setting::is_text() const { return value_ && value_->is_string(); }
bool Setting::is_number() const { return value_ && value_->is_number(); }
bool Setting::is_flag() const { return value_ && value_->is_boolean(); }
bool Setting::is_list() const { return value_ && value_->is_array(); }
bool Setting::is_object() const { return value_ && value_->is_object(); }

const std::string& Setting::text() const {
  require(is_text(), "a string");
  return value_->get_ref<const std::string&>();
}

double Setting::number() const {
  require(is_number(), "a number");
  const auto value = value_->get<double>();
  return std::abs(value) == kHuge ? value * INFINITY : value;
}

int32_t Setting::count() const {
  const double value = number();
  require(value >= 0 && value < 0x1p31 && value == std::floor(value), "a whole number from 0");
  return static_cast<int32_t>(value);
}

bool Setting::flag_or(bool otherwise) const {
  if (!*this) return otherwise;
  require(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

std::vector<Setting> Setting::list() const {
  std::vector<Setting> elements;
  if (!*this) return elements;
  require(value_->is_array(), "a list");
  for (const auto& element : *value_)
    elements.push_back(child(&element, fmt::format("{}[{}]", place_, elements.size())));
  return elements;
}

void Setting::for_each_key(const std::function<void(const std::string&, const Setting&)>& visit) const {
  require(value_ && value_->is_object(), "an object");
  for (auto entry = value_->begin(); entry != value_->end(); ++entry) {
    visit(entry.key(), child(&entry.value(), place_.empty() ? entry.key() : place_ + "." + entry.key()));
  }
}

Setting Setting::place() const {
  Setting result = *this;
  result.value_.reset();
  return result;
}

void Setting::refuse(std::string_view fault) const {
  reject("{}: {} {}", *file_, place_.empty() ? "it" : "'" + place_ + "'", fault);
}

void Setting::require(bool holds, std::string_view kind) const {
  if (!holds) refuse(fmt::format("{} {}; correct the file", *this ? "must be" : "is missing, and must be", kind));
}

std::string file_beside(const std::string& other, const std::string& name) {
  namespace fs = std::filesystem;
  if (other.empty()) return {};
  std::error_code ignored;
  const fs::path folder = fs::path(other).parent_path();
  if (fs::is_regular_file(folder / name, ignored)) return folder / name;
  const fs::path above = (folder / ".." / name).lexically_normal();
  const bool is_nested = fs::absolute(other, ignored).lexically_normal().parent_path().filename() == "onnx";
  return is_nested && fs::is_regular_file(above, ignored) ? above.string() : "";
}

Setting settings_beside(const std::string& other, const std::string& name) {
  const std::string path = file_beside(other, name);
  return path.empty() ? Setting() : Setting::read(path);
}

bool names_language_model(const Setting& config) {
  return std::ranges::any_of(config["architectures"].list(), [](const Setting& name) {
    return name.is_text() && (name.text().ends_with("CausalLM") || name.text().ends_with("LMHeadModel"));
  });
}

}  // namespace burnish::data
