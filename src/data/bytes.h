#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "core/mapped_file.h"

// The readers pass a file's contents about as a uint8 array, whose `rows` are byte ranges that keep it alive.
namespace burnish::data {

/// A whole file: mapped, or inflated into a spool if it is gzipped.
Array read_bytes(const std::string& path);

inline std::string_view text_of(const Array& bytes) { return {bytes.data<char>(), bytes.bytes()}; }
inline std::string_view text_of(const MappedFile& file) {
  return {reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()};
}

/// Copies a range of an array's bytes. Memory does not grow with how much of a large file is read this way.
void copy_bytes(const Array& array, size_t offset, size_t size, void* destination);
std::string text_at(const Array& bytes, int64_t offset, int64_t size);

/// A pass through a file from its start to its end, which gives back the memory of what it has left behind.
class Scan {
 public:
  explicit Scan(Array bytes) : bytes_(std::move(bytes)) {}
  Scan(const Scan&) = delete;
  Scan& operator=(const Scan&) = delete;
  ~Scan();

  /// `position` is in the bytes.
  void reach(const char* position);

 private:
  Array bytes_;
  size_t released_ = 0;
};

/// Calls `visit` with each piece of the bytes in turn, as a Scan. All but the last have an even size.
void for_each_piece(const Array& bytes, const std::function<void(std::string_view)>& visit);

/// Rejects a header that declares `type`, unless that takes exactly the `held` bytes which follow it.
void require_elements(const Type& type, int64_t held, const std::string& place);

/// The storage of an array of `type` that fills `bytes` from `offset` on. Rejects too few bytes, and too many.
std::shared_ptr<void> elements_at(const Array& bytes, int64_t offset, const Type& type, const std::string& place);

/// Makes big-endian elements little-endian, in place.
void swap_bytes(void* elements, size_t size, DType dtype);

}  // namespace burnish::data
