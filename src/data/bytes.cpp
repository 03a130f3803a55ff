#include "data/bytes.h"

#include <zlib.h>

#include <algorithm>

#include "core/claims.h"
#include "core/errors.h"
#include "core/mapped_file.h"
#include "data/spool.h"

namespace burnish::data {
namespace {

constexpr size_t kPieceBytes = size_t{1} << 20;

// A gzip stream does not say how large it is, so a small one could fill the disk before its contents are looked at.
Array inflate_file(const std::string& path) {
  constexpr int64_t kAlwaysInflated = int64_t{256} << 20;
  constexpr int64_t kMostGrowth = 500;
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) reject("{}: cannot open it; check the path", path);
  Spool contents;
  std::vector<char> piece(kPieceBytes);
  for (int got = 0; (got = gzread(file.get(), piece.data(), kPieceBytes)) > 0;) {
    contents.write(piece.data(), got);
    if (contents.size() > kAlwaysInflated && contents.size() / kMostGrowth > gzoffset(file.get())) {
      reject("{}: it unpacks to more than {} times its size; if it really is data, unpack it first", path, kMostGrowth);
    }
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status != Z_OK) reject("{}: the gzip stream is damaged or cut short; copy the file again", path);
  return contents.finish();
}

}  // namespace

Array read_bytes(const std::string& path) {
  const MappedFile file(path);
  const Array bytes = file.array_at(0, {DType::UInt8, {std::ssize(file.bytes())}});
  return text_of(bytes).starts_with("\x1f\x8b") ? inflate_file(path) : bytes;
}

void copy_bytes(const Array& array, size_t offset, size_t size, void* destination) {
  copy_unmapped(array.storage(), offset, size, destination);
}

std::string text_at(const Array& bytes, int64_t offset, int64_t size) {
  std::string text(size, '\0');
  copy_bytes(bytes, offset, size, text.data());
  return text;
}

Scan::~Scan() { release_pages(bytes_.storage(), 0, bytes_.bytes()); }

void Scan::reach(const char* position) {
  const size_t offset = position - bytes_.data<char>();
  if (offset < released_ + kPieceBytes) return;
  release_pages(bytes_.storage(), released_, offset - released_);
  released_ = offset;
}

void for_each_piece(const Array& bytes, const std::function<void(std::string_view)>& visit) {
  Scan scan(bytes);
  for (size_t offset = 0; offset < bytes.bytes(); offset += kPieceBytes) {
    scan.reach(bytes.data<char>() + offset);
    visit(text_of(bytes).substr(offset, kPieceBytes));
  }
}

void require_elements(const Type& type, int64_t held, const std::string& place) {
  constexpr int64_t kMostEmptyRows = int64_t{1} << 24;  // they take no room in the file, but some in a run
  if (type.rank() > kMostAxes) {
    reject("{}: it has {} axes, where an array may have {}; join some of them", place, type.rank(), kMostAxes);
  }
  if (!takes_bytes(type, held)) {
    auto needed = static_cast<double>(size_of(type.dtype));
    for (const int64_t length : type.shape) needed *= static_cast<double>(length);
    reject(
        "{}: its header declares {}, which takes {:.0f} bytes, but {} follow; it is damaged or cut short, so copy "
        "or save it again",
        place, to_string(type), needed, held);
  }
  if (held == 0 && type.shape[0] > kMostEmptyRows) {
    reject("{}: it is {}, but an empty array may have at most {} rows; leave it out", place, to_string(type),
           kMostEmptyRows);
  }
}

std::shared_ptr<void> elements_at(const Array& bytes, int64_t offset, const Type& type, const std::string& place) {
  require_elements(type, bytes.size() - offset, place);
  return bytes.rows(offset, bytes.size() - offset).storage();
}

void swap_bytes(void* elements, size_t size, DType dtype) {
  const size_t width = size_of(real_of(dtype));
  auto* bytes = static_cast<std::byte*>(elements);
  for (std::byte* number = bytes; number < bytes + size; number += width) std::reverse(number, number + width);
}

}  // namespace burnish::data
