#include "data/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <utility>

#include "core/errors.h"
#include "core/mapped_file.h"

namespace burnish::data {
namespace {

constexpr size_t kMostPending = size_t{1} << 20;

// /tmp comes last, because many systems keep it in memory.
std::string temporary_folder() {
  const char* chosen = std::getenv("TMPDIR");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

[[noreturn]] void fail_to_write(int error) {
  fail("{}: cannot write a temporary file there: {}; set TMPDIR to a folder with room for the unpacked data",
       temporary_folder(), std::strerror(error));
}

}  // namespace

int open_temporary_file() {
  std::string path = temporary_folder() + "/burnish-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor >= 0) unlink(path.c_str());
  return descriptor;
}

Spool::~Spool() {
  if (descriptor_ >= 0) close(descriptor_);
}

void Spool::write(std::string_view bytes) {
  pending_ += bytes;
  size_ += std::ssize(bytes);
  if (pending_.size() >= kMostPending) flush();
}

void Spool::flush() {
  if (descriptor_ < 0) descriptor_ = open_temporary_file();
  if (descriptor_ < 0) fail_to_write(errno);
  for (std::string_view rest = pending_; !rest.empty();) {
    const ssize_t written = ::write(descriptor_, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) fail_to_write(errno);
    rest.remove_prefix(std::max<ssize_t>(written, 0));
  }
  pending_.clear();
}

Array Spool::finish() {
  if (descriptor_ < 0) return Array::borrow({DType::UInt8, {size_}}, pending_.data()).copy();
  flush();
  return MappedFile(std::exchange(descriptor_, -1), "a temporary file").array_at(0, {DType::UInt8, {size_}});
}

}  // namespace burnish::data
