#include "onnx/message/external_data.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "core/errors.h"

namespace burnish::importer {
namespace {

namespace fs = std::filesystem;

// Tensors may name the same bytes, but each can come to be copied.
constexpr size_t kMostSharing = 256;

size_t number_in(const std::map<std::string, std::string>& entries, const std::string& key, size_t fallback) {
  const auto found = entries.find(key);
  if (found == entries.end()) return fallback;
  const std::string& text = found->second;
  size_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) {
    reject("its external data has the {} '{}', which is not a number of bytes", key, text);
  }
  return number;
}

bool lies_in(const fs::path& folder, const fs::path& file) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

std::string ExternalData::resolve(const std::string& location) const {
  if (!model_path_) reject("its data is in the side file '{}'; load the model by its path, not from bytes", location);
  const fs::path relative = fs::path(location).lexically_normal();
  const fs::path folder = fs::absolute(*model_path_).parent_path();
  if (!relative.empty() && relative.is_relative() && *relative.begin() != "..") {
    std::error_code error;
    const fs::path target = fs::canonical(folder / relative, error);
    if (error) reject("its side file '{}' cannot be opened: {}; put it beside the model", location, error.message());
    // Download caches link a model and its side file into one other folder.
    if (lies_in(fs::canonical(folder, error), target) ||
        lies_in(fs::canonical(*model_path_, error).parent_path(), target)) {
      return target;
    }
  }
  reject("its side file '{}' is outside the model's folder; put it beside the model and name it so", location);
}

Array ExternalData::read(const std::map<std::string, std::string>& entries, const Type& type) {
  const auto location = entries.find("location");
  if (location == entries.end()) reject("its external data has no location");
  if (const size_t length = number_in(entries, "length", type.bytes()); length != type.bytes()) {
    reject("its external data has {} bytes, but its shape needs {}", length, type.bytes());
  }
  auto file = files_.find(location->second);
  if (file == files_.end())
    file = files_.emplace(location->second, MappedFile(paths_.emplace_back(resolve(location->second)))).first;
  Array array = file->second.array_at(number_in(entries, "offset", 0), type);
  largest_file_ = std::max(largest_file_, file->second.bytes().size());
  bytes_read_ += array.bytes();
  if (bytes_read_ / kMostSharing > files_.size() * largest_file_) {
    reject("its tensors share the bytes of '{}' more than {} times over; export it again", location->second,
           kMostSharing);
  }
  return array;
}

}  // namespace burnish::importer
