#include "support/files.h"

#include <iconv.h>
#include <unistd.h>

#include <array>
#include <cerrno>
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

std::string from_utf16(std::string& bytes, const std::string& path) {
  std::string text(bytes.size() * 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  const size_t result = iconv(converter, &in, &in_left, &out, &out_left);
  const bool cut_off = errno == EINVAL;  // as a log may be, in mid-character
  iconv_close(converter);
  if (result == static_cast<size_t>(-1) && !cut_off) {
    throw InputError(path + ": byte " + std::to_string(bytes.size() - in_left) + " is not UTF-16. Save it as UTF-8.");
  }
  text.resize(text.size() - out_left);
  return text;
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

std::string read_text_file(const std::string& path) {
  std::string bytes = read_file(path);
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) return from_utf16(bytes, path);
  size_t marks = 0;
  while (std::string_view(bytes).substr(marks).starts_with("\xEF\xBB\xBF")) marks += 3;
  bytes.erase(0, marks);
  return bytes;
}

std::string file_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

bool file_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  if (path_ == "-") {
    stream_ = stdout;
    return;
  }
  std::error_code ignored;  // fopen reports whatever matters
  // Renaming over a device, a pipe or a link such as /dev/stdout would replace it.
  if (const auto status = fs::symlink_status(path_, ignored); !fs::exists(status) || fs::is_regular_file(status)) {
    fs::create_directories(fs::path(path_).parent_path(), ignored);
    temporary_ = path_ + "." + std::to_string(getpid()) + ".part";
  }
  stream_ = std::fopen((temporary_.empty() ? path_ : temporary_).c_str(), "wbe");
  if (stream_ == nullptr) fail(errno);
}

OutputFile::~OutputFile() {
  if (stream_ != stdout) std::fclose(stream_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

Sink OutputFile::sink() {
  return [this](std::string_view piece) {
    if (std::fwrite(piece.data(), 1, piece.size(), stream_) != piece.size()) fail(errno);
  };
}

void OutputFile::commit() {
  if (std::fflush(stream_) != 0) fail(errno);
  if (!temporary_.empty() && std::rename(temporary_.c_str(), path_.c_str()) != 0) fail(errno);
  temporary_.clear();
}

void OutputFile::fail(int error) const { throw InputError(path_ + ": cannot write it: " + std::strerror(error)); }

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
