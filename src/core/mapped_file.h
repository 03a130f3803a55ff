#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "core/array.h"

namespace burnish {

/// A whole file, mapped read-only. Copies and arrays share the mapping.
class MappedFile {
 public:
  /// Rejects a path that is missing, unreadable or no regular file.
  explicit MappedFile(const std::string& path);

  std::span<const std::byte> bytes() const { return {static_cast<const std::byte*>(mapping_.get()), size_}; }

  /// The array stored at `offset`: in place if it is aligned, else a copy. Rejects one that passes the end.
  Array array_at(size_t offset, const Type& type) const;

 private:
  std::string path_;
  std::shared_ptr<void> mapping_;
  size_t size_ = 0;
};

}  // namespace burnish
