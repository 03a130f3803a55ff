#pragma once

#include <cstdio>
#include <functional>
#include <string>
#include <string_view>

namespace assay {

/// Receives a document piece by piece, so that a large report is never whole in memory.
using Sink = std::function<void(std::string_view)>;

/// The bytes of a file, or of standard input for "-". Throws InputError.
std::string read_file(const std::string& path);

/// As read_file, without a byte-order mark, and with UTF-16 (which PowerShell's `>` writes) turned into UTF-8.
std::string read_text_file(const std::string& path);

std::string file_name(const std::string& path);
bool file_exists(const std::string& path);

/// Writes to standard output for "-". A regular file appears whole at `commit`, or not at all.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  Sink sink();
  void commit();

 private:
  [[noreturn]] void fail(int error) const;

  std::string path_;
  std::string temporary_;
  std::FILE* stream_ = nullptr;
};

/// A private folder that is removed with everything in it.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  /// A path in the folder at which there is no file.
  std::string fresh_path(std::string_view name) const;

 private:
  std::string path_;
};

}  // namespace assay
