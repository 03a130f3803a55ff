#include "hub/download.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/errors.h"
#include "data/text.h"
#include "hub/client.h"

namespace burnish::hub {
namespace {

class OpenFile {
 public:
  explicit OpenFile(const std::filesystem::path& path)
      : path_(path), descriptor_(open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
    if (descriptor_ < 0) refuse();
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() { close(descriptor_); }

  // Some network file systems have no locks. The checksum still guards the result.
  void lock() const {
    while (flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) continue;
  }

  int64_t size() const { return lseek(descriptor_, 0, SEEK_END); }

  void append(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) refuse();
      bytes.remove_prefix(std::max<ssize_t>(written, 0));
    }
  }

  void clear() const {
    if (ftruncate(descriptor_, 0) != 0) refuse();
  }

  void sync() const {
    if (fsync(descriptor_) != 0 && errno != EINVAL) refuse();
  }

  // The hub tags a large file with its SHA-256, and any other with git's name for it. A mirror's tag may be neither.
  bool has_checksum(const std::string& tag) const {
    constexpr size_t kSha1Digits = 40, kSha256Digits = 64, kPieceBytes = size_t{1} << 20;
    if ((tag.size() != kSha1Digits && tag.size() != kSha256Digits) ||
        tag.find_first_not_of("0123456789abcdef") != std::string::npos)
      return true;
    const std::string heading = tag.size() == kSha1Digits ? fmt::format("blob {}", size()) + '\0' : "";
    std::string_view pending = heading;
    std::string piece(kPieceBytes, '\0');
    off_t offset = 0;
    const auto next = [&] {
      if (!pending.empty()) return std::exchange(pending, {});
      const ssize_t count = pread(descriptor_, piece.data(), piece.size(), offset);
      if (count < 0) refuse();
      offset += count;
      return std::string_view(piece.data(), count);
    };
    return transport().digest(heading.empty() ? "sha256" : "sha1", next) == tag;
  }

 private:
  [[noreturn]] void refuse() const {
    reject("{}: {}; make room there, or set HF_HUB_CACHE to another folder", path_.string(), std::strerror(errno));
  }

  std::filesystem::path path_;
  int descriptor_;
};

struct Description {
  std::string tag;
  int64_t bytes = 0;  // zero if it is not known
};

Description describe(const RemoteFile& file) {
  const Response response = ask({.url = file.url});
  if (response.status == 401 || response.status == 403) {
    reject("{}: {}; if the model is gated, accept its terms on its page, and set HF_TOKEN", file.place,
           failure_text(response));
  }
  if (!response.fault.empty() || response.status >= 400) fail("{}: {}; try again", file.place, failure_text(response));
  const bool is_linked = !response.header("x-linked-etag").empty();
  std::string tag = response.header(is_linked ? "x-linked-etag" : "etag");
  if (tag.starts_with("W/")) tag.erase(0, 2);
  std::erase_if(tag, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-'; });
  if (tag.empty()) fail("{}: the server gives no checksum for it; check HF_ENDPOINT", file.place);
  const std::string size = response.headers.contains("x-linked-size") || !response.redirection.empty()
                               ? response.header("x-linked-size")
                               : response.header("content-length");
  return {tag, static_cast<int64_t>(std::clamp(data::parse_number(size).value_or(0), 0.0, 0x1p53))};
}

// Asks for the rest, for as long as that brings more.
void complete(const OpenFile& partial, const RemoteFile& file, int64_t total, const FetchOptions& options) {
  constexpr int kMostIdleAttempts = 3;
  constexpr long kPartialContent = 206, kRangeRefused = 416;
  DownloadProgress progress{file.name, partial.size(), total};
  for (int64_t idle = 0, furthest = progress.bytes; total == 0 || progress.bytes != total;) {
    if (total == 0 || progress.bytes > total) partial.clear();
    progress.bytes = partial.size();
    HttpRequest request{.url = file.url};
    if (progress.bytes > 0) request.headers = {fmt::format("Range: bytes={}-", progress.bytes)};
    bool has_begun = false;
    request.on_body = [&](const Response& response, std::string_view piece) {
      if (!std::exchange(has_begun, true) && response.status != kPartialContent) partial.clear();
      partial.append(piece);
      progress.bytes = partial.size();
      if (total > 0 && progress.bytes > total) {
        partial.clear();
        fail("{}: the server sends more than the {} bytes that it has; try again", file.place, total);
      }
      if (options.on_progress) options.on_progress(progress);
    };
    const Response response = ask(request);
    const bool is_sound = response.fault.empty() && response.status / 100 == 2;
    if (total == 0 ? is_sound : progress.bytes == total) break;
    if (response.status == kRangeRefused) partial.clear();
    idle = total > 0 && progress.bytes > furthest ? 0 : idle + 1;
    furthest = std::max(furthest, progress.bytes);
    if (idle == kMostIdleAttempts) {
      fail("{}: the download broke off after {} bytes: {}; run the command again to resume it", file.place,
           progress.bytes, is_sound ? "the server sent too little" : failure_text(response));
    }
  }
  progress.is_done = true;
  if (options.on_progress) options.on_progress(progress);
}

}  // namespace

std::string download(const RemoteFile& file, const std::filesystem::path& blobs, const std::filesystem::path& locks,
                     const FetchOptions& options) {
  const Description remote = describe(file);
  const OpenFile turn(locks / (remote.tag + ".lock"));
  turn.lock();
  std::error_code error;
  if (std::filesystem::is_regular_file(blobs / remote.tag, error)) return remote.tag;
  const std::filesystem::path path = blobs / (remote.tag + ".incomplete");
  const OpenFile partial(path);
  // What an earlier attempt left may be the damaged part, so that gets one more try from the start.
  for (bool may_retry = partial.size() > 0;; may_retry = false) {
    complete(partial, file, remote.bytes, options);
    if (partial.has_checksum(remote.tag)) break;
    partial.clear();
    if (may_retry) continue;
    std::filesystem::remove(path, error);
    fail("{}: what arrived does not match its checksum, so it was discarded; try again", file.place);
  }
  partial.sync();
  std::filesystem::rename(path, blobs / remote.tag, error);
  if (error) fail("{}: {}", path.string(), error.message());
  return remote.tag;
}

}  // namespace burnish::hub
