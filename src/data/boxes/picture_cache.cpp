#include "data/boxes/picture_cache.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>

#include "data/spool.h"

namespace burnish::data {
namespace {

struct SlotHeader {
  Size original, scaled;
  int64_t channels, is_deep;
};

// Most of the disk is left for checkpoints and the model.
int64_t room_beside(int descriptor) {
  constexpr int64_t kMostBytes = int64_t{4} << 30;
  struct statvfs disk{};
  if (descriptor < 0 || fstatvfs(descriptor, &disk) != 0) return 0;
  return std::min(kMostBytes, static_cast<int64_t>(disk.f_bavail * disk.f_frsize / 8));
}

}  // namespace

PictureCache::PictureCache(int64_t rows, Size largest, bool are_read_again)
    : are_read_again_(are_read_again),
      slot_bytes_(static_cast<int64_t>(sizeof(SlotHeader)) + 3 * largest.area()),
      descriptor_(open_temporary_file()),
      slots_(std::min(rows, room_beside(descriptor_) / slot_bytes_)) {}

PictureCache::~PictureCache() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::optional<PictureCache::Entry> PictureCache::find(int64_t row) const {
  if (row >= std::ssize(slots_) || slots_[row] != Slot::Filled) return std::nullopt;
  SlotHeader header{};
  if (pread(descriptor_, &header, sizeof header, row * slot_bytes_) != sizeof header) return std::nullopt;
  Entry entry{header.original,
              Picture(header.scaled.height, header.scaled.width, header.channels, header.is_deep != 0)};
  std::vector<uint8_t>& pixels = entry.scaled.pixels;
  const ssize_t read = pread(descriptor_, pixels.data(), pixels.size(), row * slot_bytes_ + sizeof header);
  return read == std::ssize(pixels) ? std::optional(std::move(entry)) : std::nullopt;
}

// Two threads that keep one row write the same bytes.
void PictureCache::keep(int64_t row, const Entry& entry) const {
  if (row >= std::ssize(slots_) || std::ssize(entry.scaled.pixels) + int64_t{sizeof(SlotHeader)} > slot_bytes_) return;
  if (Slot unused = Slot::Unused; slots_[row].compare_exchange_strong(unused, Slot::Offered) && !are_read_again_)
    return;
  const SlotHeader header{entry.original, entry.scaled.size(), entry.scaled.channels, entry.scaled.is_deep ? 1 : 0};
  const std::vector<uint8_t>& pixels = entry.scaled.pixels;
  if (pwrite(descriptor_, &header, sizeof header, row * slot_bytes_) == sizeof header &&
      pwrite(descriptor_, pixels.data(), pixels.size(), row * slot_bytes_ + sizeof header) == std::ssize(pixels))
    slots_[row] = Slot::Filled;
}

}  // namespace burnish::data
