#include "ctest/artifacts.h"

#include <sys/stat.h>
#include <unistd.h>

#include "support/encoding.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/text.h"

namespace assay {
namespace {

Attachment read_attachment(const std::string& path) {
  constexpr int64_t max_bytes = int64_t{4} << 20U;
  Attachment file{.name = file_name(path)};
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || access(path.c_str(), R_OK) != 0) return file;
  file.bytes = status.st_size;
  if (status.st_size > max_bytes) return file;
  std::string bytes = read_file(path);
  if (contains(bytes, {"\0", 1})) {
    file.base64 = encode_base64(bytes);
  } else {
    file.text = std::move(bytes);
  }
  return file;
}

}  // namespace

void attach_artifacts(const Artifacts& artifacts, Case& test) {
  for (const auto& measurement : artifacts.measurements) test.edit_diagnosis().properties.push_back(measurement);
  for (const std::string& path : artifacts.files) test.edit_diagnosis().attachments.push_back(read_attachment(path));
  if (!is_failure(test.status)) return;
  for (const std::string& path : artifacts.files_on_failure) {
    test.edit_diagnosis().attachments.push_back(read_attachment(path));
  }
}

}  // namespace assay
