#include "data/image/tiff_file.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <new>

namespace burnish::data {

TiffFile::TiffFile(std::string_view bytes, std::string path) : bytes_(bytes), path_(std::move(path)) {
  constexpr tmsize_t kMostMemory = tmsize_t{1} << 31;
  const auto on_error = [](TIFF*, void* self, const char*, const char* format, va_list arguments) {
    std::array<char, 256> message{};
    std::vsnprintf(message.data(), message.size(), format, arguments);
    static_cast<TiffFile*>(self)->error_ = message.data();
    return 1;
  };
  const auto on_warning = [](TIFF*, void*, const char*, const char*, va_list) { return 1; };
  const auto read = [](thandle_t self, void* destination, tmsize_t size) -> tmsize_t {
    TiffFile& file = *static_cast<TiffFile*>(self);
    const size_t copied =
        file.bytes_.copy(static_cast<char*>(destination), size, std::min(file.position_, file.bytes_.size()));
    file.position_ += copied;
    return static_cast<tmsize_t>(copied);
  };
  const auto seek = [](thandle_t self, toff_t offset, int origin) -> toff_t {
    TiffFile& file = *static_cast<TiffFile*>(self);
    return file.position_ = offset + (origin == SEEK_SET   ? 0
                                      : origin == SEEK_CUR ? file.position_
                                                           : file.bytes_.size());
  };
  const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
  const auto size = [](thandle_t self) -> toff_t { return static_cast<TiffFile*>(self)->bytes_.size(); };

  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  if (!options) throw std::bad_alloc();
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_warning, nullptr);
  TIFFOpenOptionsSetMaxCumulatedMemAlloc(options.get(), kMostMemory);
  handle_.reset(TIFFClientOpenExt(
      "TIFF", "rm", this, read, write, seek, [](thandle_t) { return 0; }, size, nullptr, nullptr, options.get()));
  require(handle_ != nullptr);
}

void TiffFile::require(bool succeeded) const {
  if (!succeeded) refuse(error_.empty() ? "it is damaged or cut short" : error_);
}

}  // namespace burnish::data
