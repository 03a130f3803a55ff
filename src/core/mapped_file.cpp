#include "core/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "core/errors.h"

namespace burnish {

MappedFile::MappedFile(const std::string& path) : path_(path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) reject("{}: cannot open it: {}; check the path", path, std::strerror(errno));
  struct stat status{};
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor);
    reject("{}: this is {}; give the path of a file", path,
           S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  }
  size_ = status.st_size;
  void* start = size_ == 0 ? nullptr : mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const int error = errno;
  close(descriptor);
  if (start == MAP_FAILED) fail("{}: cannot map it: {}", path, std::strerror(error));
  if (start != nullptr) mapping_.reset(start, [size = size_](void* mapped) { munmap(mapped, size); });
}

Array MappedFile::array_at(size_t offset, const Type& type) const {
  if (offset > size_ || type.bytes() > size_ - offset) {
    reject("{}: {} at byte {} needs {} bytes, but the file ends at byte {}; it may be cut short, so copy it again",
           path_, to_string(type), offset, type.bytes(), size_);
  }
  const Array mapped(type, std::shared_ptr<void>(mapping_, static_cast<std::byte*>(mapping_.get()) + offset));
  return offset % size_of(real_of(type.dtype)) == 0 ? mapped : mapped.copy();
}

}  // namespace burnish
