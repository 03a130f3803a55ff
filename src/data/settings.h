#pragma once

#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace burnish::data {

/// A value in a JSON file. Reading one that is absent, or of another kind, is rejected with its place in the file.
class Setting {
 public:
  /// An absent one.
  Setting() = default;

  /// Both take Python's Infinity, and its NaN as null. `place` stands for the file's name in messages.
  static Setting read(const std::string& path);
  static Setting parse(std::string_view text, const std::string& place);

  /// False if it is absent or null.
  explicit operator bool() const;
  const std::string& file() const { return *file_; }

  /// Absent if this is not an object with that key.
  Setting operator[](const std::string& key) const;

  bool is_text() const;
  bool is_number() const;
  bool is_flag() const;
  bool is_list() const;
  bool is_object() const;

  const std::string& text() const;
  double number() const;
  int32_t count() const;  // a whole number from 0

  std::string text_or(const std::string& otherwise) const { return *this ? text() : otherwise; }
  bool flag_or(bool otherwise) const;

  /// The elements of a list, of which an absent one has none.
  std::vector<Setting> list() const;
  void for_each_key(const std::function<void(const std::string&, const Setting&)>& visit) const;

  /// An absent one in the same place, for a later message. It does not keep the file's contents in memory.
  Setting place() const;

  /// `fault` follows the file's name and the place in it.
  [[noreturn]] void refuse(std::string_view fault) const;

 private:
  Setting child(const nlohmann::json* value, std::string place) const;
  void require(bool holds, std::string_view kind) const;

  std::shared_ptr<const nlohmann::json> value_;
  std::shared_ptr<const std::string> file_;
  std::string place_;
};

/// The path of the file with this name that comes with another: in its folder, or above that if it is named onnx, as
/// in a model hub's layout. Empty if there is none.
std::string file_beside(const std::string& other, const std::string& name);

/// That file's contents. Absent if there is none.
Setting settings_beside(const std::string& other, const std::string& name);

/// True if a config.json of Transformers' names an architecture that predicts the next token.
bool names_language_model(const Setting& config);

}  // namespace burnish::data
