#include "data/bytes.h"

#include <zlib.h>

#include <algorithm>

#include "core/errors.h"
#include "core/mapped_file.h"

namespace burnish::data {
namespace {

Array inflate_file(const std::string& path) {
  constexpr int kChunk = 1 << 20;
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) reject("{}: cannot open it; check the path", path);
  const auto contents = std::make_shared<std::vector<char>>();
  for (int got = kChunk; got == kChunk;) {
    const size_t size = contents->size();
    contents->resize(size + kChunk);
    got = gzread(file.get(), contents->data() + size, kChunk);
    contents->resize(size + std::max(got, 0));
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status != Z_OK) reject("{}: the gzip stream is damaged or cut short; copy the file again", path);
  return {{DType::UInt8, {std::ssize(*contents)}}, std::shared_ptr<void>(contents, contents->data())};
}

}  // namespace

Array read_bytes(const std::string& path) {
  const MappedFile file(path);
  const Array bytes = file.array_at(0, {DType::UInt8, {std::ssize(file.bytes())}});
  return text_of(bytes).starts_with("\x1f\x8b") ? inflate_file(path) : bytes;
}

std::shared_ptr<void> elements_at(const Array& bytes, int64_t offset, const Type& type, const std::string& place) {
  // In floating point, because a damaged header can claim more than 64 bits can count.
  auto needed = static_cast<double>(size_of(type.dtype));
  double without_empty_axes = needed;
  for (const int64_t length : type.shape) {
    needed *= static_cast<double>(length);
    without_empty_axes *= static_cast<double>(std::max<int64_t>(length, 1));
  }
  const int64_t held = bytes.size() - offset;
  if (needed != static_cast<double>(held) || without_empty_axes > 0x1p56) {
    reject(
        "{}: its header declares {}, which takes {:.0f} bytes, but {} follow; it is damaged or cut short, so copy "
        "or save it again",
        place, to_string(type), needed, held);
  }
  return bytes.rows(offset, held).storage();
}

Array with_bytes_swapped(const Array& array) {
  const Array result = array.copy();
  const size_t width = size_of(real_of(array.dtype()));
  for (std::byte* number = result.data(); number < result.data() + result.bytes(); number += width) {
    std::reverse(number, number + width);
  }
  return result;
}

}  // namespace burnish::data
