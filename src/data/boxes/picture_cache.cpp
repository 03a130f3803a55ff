#include "data/boxes/picture_cache.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "data/spool.h"

namespace burnish::data {
namespace {

// A slot begins with the original's size and the scaled one.
using SlotHeader = std::array<Size, 2>;

// Most of the disk is left for checkpoints and the model.
int64_t room_beside(int descriptor) {
  constexpr int64_t kMostBytes = int64_t{4} << 30;
  struct statvfs disk{};
  if (descriptor < 0 || fstatvfs(descriptor, &disk) != 0) return 0;
  return std::min(kMostBytes, static_cast<int64_t>(disk.f_bavail * disk.f_frsize / 8));
}

}  // namespace

PictureCache::PictureCache(int64_t rows, Size largest)
    : slot_bytes_(static_cast<int64_t>(sizeof(SlotHeader)) + 3 * largest.area()),
      descriptor_(open_temporary_file()),
      is_kept_(std::min(rows, room_beside(descriptor_) / slot_bytes_)) {}

PictureCache::~PictureCache() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::optional<PictureCache::Entry> PictureCache::find(int64_t row) const {
  if (row >= std::ssize(is_kept_) || !is_kept_[row]) return std::nullopt;
  SlotHeader sizes;
  if (pread(descriptor_, sizes.data(), sizeof sizes, row * slot_bytes_) != sizeof sizes) return std::nullopt;
  Entry entry{sizes[0], Picture(sizes[1].height, sizes[1].width, 3)};
  std::vector<uint8_t>& pixels = entry.scaled.pixels;
  const ssize_t read = pread(descriptor_, pixels.data(), pixels.size(), row * slot_bytes_ + sizeof sizes);
  return read == std::ssize(pixels) ? std::optional(std::move(entry)) : std::nullopt;
}

// Two threads that keep one row write the same bytes.
void PictureCache::keep(int64_t row, const Entry& entry) const {
  if (row >= std::ssize(is_kept_)) return;
  const SlotHeader sizes{entry.original, entry.scaled.size()};
  const std::vector<uint8_t>& pixels = entry.scaled.pixels;
  if (pwrite(descriptor_, sizes.data(), sizeof sizes, row * slot_bytes_) == sizeof sizes &&
      pwrite(descriptor_, pixels.data(), pixels.size(), row * slot_bytes_ + sizeof sizes) == std::ssize(pixels))
    is_kept_[row] = true;
}

}  // namespace burnish::data
