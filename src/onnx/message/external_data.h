#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/mapped_file.h"

namespace burnish::importer {

/// The side files of one model, each mapped once.
class ExternalData {
 public:
  /// With no path, as for a model given as bytes, every side file is rejected.
  explicit ExternalData(std::optional<std::string> model_path) : model_path_(std::move(model_path)) {}

  /// The bytes that a tensor's `external_data` entries name, as `type`. Rejects a file outside the model's folder.
  Array read(const std::map<std::string, std::string>& entries, const Type& type);

  /// Of those read so far.
  const std::vector<std::string>& paths() const { return paths_; }

 private:
  std::string resolve(const std::string& location) const;

  std::optional<std::string> model_path_;
  std::map<std::string, MappedFile> files_;
  std::vector<std::string> paths_;
  size_t largest_file_ = 0, bytes_read_ = 0;
};

}  // namespace burnish::importer
