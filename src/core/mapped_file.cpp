#include "core/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "core/errors.h"

namespace burnish {
namespace {

// The deleter of a mapping, through which any array in it can find the file.
struct Mapping {
  std::byte* start;
  size_t size;
  int descriptor;
  timespec modified;

  void operator()(void*) const {
    munmap(start, size);
    close(descriptor);
  }
};

const Mapping* large_mapping_of(const std::shared_ptr<void>& storage) { return std::get_deleter<Mapping>(storage); }

// False if the file ends first.
bool read_fully(int descriptor, size_t offset, size_t size, void* destination) {
  for (size_t done = 0; done < size;) {
    const ssize_t got =
        pread(descriptor, static_cast<std::byte*>(destination) + done, size - done, static_cast<off_t>(offset + done));
    if (got == 0 || (got < 0 && errno != EINTR)) return false;
    done += std::max<ssize_t>(got, 0);
  }
  return true;
}

int open_to_read(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) reject("{}: cannot open it: {}; check the path", path, std::strerror(errno));
  return descriptor;
}

}  // namespace

MappedFile::MappedFile(const std::string& path) : MappedFile(open_to_read(path), path) {}

MappedFile::MappedFile(int descriptor, std::string name) : path_(std::move(name)) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor);
    reject("{}: this is {}; give the path of a file", path_,
           S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  }
  size_ = status.st_size;
  if (size_ <= kLargestResidentBytes) {
    mapping_ = Array::uninitialized({DType::UInt8, {status.st_size}}).storage();
    const bool is_whole = read_fully(descriptor, 0, size_, mapping_.get());
    close(descriptor);
    if (!is_whole) reject("{}: it could not be read to its end; leave it as it is while it is in use", path_);
    return;
  }
  void* start = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) {
    const int error = errno;
    close(descriptor);
    fail("{}: cannot map it: {}", path_, std::strerror(error));
  }
  mapping_.reset(start, Mapping{static_cast<std::byte*>(start), size_, descriptor, status.st_mtim});
}

Array MappedFile::array_at(size_t offset, const Type& type) const {
  if (offset > size_ || type.bytes() > size_ - offset) {
    reject("{}: {} at byte {} needs {} bytes, but the file ends at byte {}; it may be cut short, so copy it again",
           path_, to_string(type), offset, type.bytes(), size_);
  }
  const Array mapped(type, std::shared_ptr<void>(mapping_, static_cast<std::byte*>(mapping_.get()) + offset));
  return offset % size_of(real_of(type.dtype)) == 0 ? mapped : mapped.copy();
}

bool is_large_file(const std::shared_ptr<void>& storage) { return large_mapping_of(storage) != nullptr; }

void copy_unmapped(const std::shared_ptr<void>& storage, size_t offset, size_t size, void* destination) {
  const std::byte* source = static_cast<const std::byte*>(storage.get()) + offset;
  const Mapping* mapping = large_mapping_of(storage);
  if (mapping == nullptr) {
    std::copy_n(source, size, static_cast<std::byte*>(destination));
    return;
  }
  if (!read_fully(mapping->descriptor, source - mapping->start, size, destination))
    reject("a file became shorter or unreadable while it was in use; leave it as it is until the run ends");
}

bool has_changed(const std::shared_ptr<void>& storage) {
  const Mapping* mapping = large_mapping_of(storage);
  struct stat now{};
  if (mapping == nullptr || fstat(mapping->descriptor, &now) != 0) return false;
  return static_cast<size_t>(now.st_size) != mapping->size || now.st_mtim.tv_sec != mapping->modified.tv_sec ||
         now.st_mtim.tv_nsec != mapping->modified.tv_nsec;
}

void release_pages(const std::shared_ptr<void>& storage, size_t offset, size_t size) {
  const Mapping* mapping = large_mapping_of(storage);
  if (mapping == nullptr) return;
  // Reading one page may have mapped the others of a huge one.
  constexpr size_t kHugePage = size_t{2} << 20;
  const size_t begin = static_cast<const std::byte*>(storage.get()) + offset - mapping->start;
  const size_t first = begin / kHugePage * kHugePage;
  const size_t end = std::min<size_t>(round_up(static_cast<int64_t>(begin + size), kHugePage), mapping->size);
  madvise(mapping->start + first, end - first, MADV_DONTNEED);
}

}  // namespace burnish
