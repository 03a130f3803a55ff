#pragma once

#include <string>
#include <string_view>

namespace assay {

/// The bytes of a file, or of standard input for "-". Throws InputError.
std::string read_file(const std::string& path);

/// A private folder that is removed with everything in it.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::string& path() const { return path_; }

  /// A path in the folder at which there is no file.
  std::string fresh_path(std::string_view name) const;

 private:
  std::string path_;
};

}  // namespace assay
