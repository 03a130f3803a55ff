#include "support/files.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <memory>

#include "support/error.h"
#include "support/memory.h"

namespace assay {
namespace fs = std::filesystem;
namespace {

void require_readable_size(size_t size, const std::string& path) {
  constexpr size_t longest_file = size_t{1} << 30U;
  if (size > longest_file)
    throw InputError(path + ": it is longer than 1 GiB. Split it, or import the XML report instead.");
}

}  // namespace

std::string read_file(const std::string& path) {
  const auto close = [](std::FILE* stream) {
    if (stream != stdin) std::fclose(stream);
  };
  const std::unique_ptr<std::FILE, decltype(close)> file(path == "-" ? stdin : std::fopen(path.c_str(), "rbe"));
  if (!file) throw InputError(path + ": cannot read it: " + std::strerror(errno));
  std::string bytes;
  std::error_code unknown_size;
  if (const auto size = fs::file_size(path, unknown_size); !unknown_size) {
    require_readable_size(size, path);
    reserve_large(bytes, size);
  }
  std::array<char, 1 << 16> block;
  while (std::feof(file.get()) == 0) {
    const size_t got = std::fread(block.data(), 1, block.size(), file.get());
    require_readable_size(bytes.size() + got, path);
    bytes.append(block.data(), got);
    if (std::ferror(file.get()) != 0) throw InputError(path + ": cannot read it: " + std::strerror(errno));
  }
  return bytes;
}

ScratchFolder::ScratchFolder() : path_(fs::absolute(fs::temp_directory_path()) / "assay-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) {
    throw InputError(path_ + ": cannot create it: " + std::strerror(errno) + ". Set TMPDIR to a writable folder.");
  }
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string ScratchFolder::fresh_path(std::string_view name) const {
  std::string path = path_ + "/" + std::string(name);
  unlink(path.c_str());
  return path;
}

}  // namespace assay
