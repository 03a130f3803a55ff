#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "core/array.h"

namespace burnish {

/// A whole file, read-only: mapped if it is large, and else read, so that later changes to it do no harm.
/// Copies and arrays share the bytes.
class MappedFile {
 public:
  /// Rejects a path that is missing, unreadable or no regular file.
  explicit MappedFile(const std::string& path);

  /// Takes over an open file. `name` is for messages.
  MappedFile(int descriptor, std::string name);

  std::span<const std::byte> bytes() const { return {static_cast<const std::byte*>(mapping_.get()), size_}; }

  /// The array stored at `offset`: in place if it is aligned, else a copy. Rejects one that passes the end.
  Array array_at(size_t offset, const Type& type) const;

 private:
  std::string path_;
  std::shared_ptr<void> mapping_;
  size_t size_ = 0;
};

// Pages that are read through a mapping count as the process's memory until the system runs short. These keep that
// from growing with a large file. `storage` is an array's, which need not be mapped at all.

bool is_large_file(const std::shared_ptr<void>& storage);

/// True if the storage is a large file's mapping, and the file has been written to since.
bool has_changed(const std::shared_ptr<void>& storage);

/// Copies bytes from `offset` on, without touching a large file's mapping.
void copy_unmapped(const std::shared_ptr<void>& storage, size_t offset, size_t size, void* destination);

/// Gives back the pages of a large file's mapping in this range. They can still be read.
void release_pages(const std::shared_ptr<void>& storage, size_t offset, size_t size);

/// Up to this size, a file's memory does not matter.
constexpr size_t kLargestResidentBytes = size_t{4} << 20;

}  // namespace burnish
