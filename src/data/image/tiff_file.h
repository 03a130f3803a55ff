#pragma once

#include <tiffio.h>

#include <memory>

#include "data/image/codecs.h"

namespace burnish::data {

/// libtiff over bytes in memory, with its errors kept for a message and its warnings dropped.
class TiffFile {
 public:
  TiffFile(std::string_view bytes, std::string path);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile() = default;

  TIFF* handle() const { return handle_.get(); }

  /// `Value` is the tag's type in libtiff. 0 if the tag is absent and has no default.
  template <class Value>
  Value field(uint32_t tag) const {
    Value value = 0;
    TIFFGetFieldDefaulted(handle(), tag, &value);
    return value;
  }

  /// Rejects the file with libtiff's cause, unless a call has succeeded.
  void require(bool succeeded) const;

  [[noreturn]] void refuse(std::string_view cause) const { reject_picture(path_, cause); }

 private:
  std::string_view bytes_;
  std::string path_, error_;
  uint64_t position_ = 0;
  std::unique_ptr<TIFF, void (*)(TIFF*)> handle_{nullptr, TIFFClose};
};

}  // namespace burnish::data
