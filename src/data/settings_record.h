#pragma once

#include <initializer_list>
#include <optional>

#include "data/settings.h"

namespace burnish::data {

/// A struct's fields as a versioned JSON object. One function lists the fields, and serves to write them and to read
/// them, so the two cannot differ. Reading rejects a field that is missing, unknown or out of its range.
class SettingsRecord {
 public:
  /// To write.
  explicit SettingsRecord(int64_t version);
  std::string finish_writing() const { return json_ + "}"; }

  /// To read. Rejects a version above `newest`.
  SettingsRecord(Setting stored, int64_t newest);
  void finish_reading() const;

  void field(const char* name, bool& value);
  void field(const char* name, std::optional<bool>& value);
  void field(const char* name, double& value);
  void field(const char* name, std::vector<double>& values);
  void field(const char* name, std::vector<int32_t>& counts);
  void field(const char* name, int64_t& value, int64_t least, int64_t most);
  void field(const char* name, std::optional<int64_t>& count);

  /// `names` are those of the enumerators, which count from 0.
  template <class Enum>
  void field(const char* name, Enum& value, std::initializer_list<std::string_view> names) {
    value = static_cast<Enum>(choice(name, static_cast<size_t>(value), names));
  }

 private:
  size_t choice(const char* name, size_t index, std::initializer_list<std::string_view> names);
  void write(const char* name, std::string_view value);
  Setting take(const char* name, bool may_be_null = false);

  std::string json_;
  std::optional<Setting> stored_;
  std::vector<std::string> taken_;
};

}  // namespace burnish::data
