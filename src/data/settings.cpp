#include "data/settings.h"

#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "core/errors.h"
#include "core/json_limits.h"
#include "data/bytes.h"
#include "data/text.h"

namespace burnish::data {

Setting Setting::read(const std::string& path) {
  const auto text = decoded_text(read_bytes(path));
  if (!text) reject("{}: this is not a JSON file; check the path", path);
  if (const auto excess = json_excess(text_of(*text))) reject("{}: it {}; check the path", path, *excess);
  Setting root;
  root.file_ = std::make_shared<const std::string>(path);
  try {
    root.value_ = std::make_shared<const nlohmann::json>(nlohmann::json::parse(text_of(*text)));
  } catch (const nlohmann::json::exception& error) {
    const std::string_view cause = error.what();
    reject("{}: it is not valid JSON ({}); correct it, or copy it again", path,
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

const std::string& Setting::text() const {
  require(is_text(), "a string");
  return value_->get_ref<const std::string&>();
}

double Setting::number() const {
  require(is_number(), "a number");
  return value_->get<double>();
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
    visit(entry.key(), child(&entry.value(), place_ + "." + entry.key()));
  }
}

Setting Setting::place() const {
  Setting result = *this;
  result.value_.reset();
  return result;
}

void Setting::refuse(std::string_view fault) const { reject("{}: '{}' {}", *file_, place_, fault); }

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

}  // namespace burnish::data
