#pragma once

#include <optional>

#include "checkpoint/safetensors.h"

namespace burnish::checkpoint {

/// The metadata key that marks a training run's checkpoint, and the newest format that this build reads and writes.
inline constexpr const char* kVersionKey = "burnish.checkpoint";
inline constexpr int kVersion = 2;

/// In such a checkpoint, what is not a weight has a name that begins with this.
inline constexpr std::string_view kStatePrefix = "burnish.state/";

struct Found {
  std::string path;
  Safetensors contents;
};

/// The newest checkpoint in a folder that is whole. Adds the path of each newer one, and what is wrong with it, to
/// `damaged`. Rejects a format that is newer than this build's.
std::optional<Found> newest_checkpoint(const std::string& folder, std::map<std::string, std::string>& damaged);

/// The folder that one training run writes its checkpoints to. No other run can have it meanwhile.
class Folder {
 public:
  /// Makes the folder if need be, and clears away what a killed run left half-written.
  explicit Folder(std::string path);
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  bool is_empty() const;

  /// Adds the version and a checksum, writes, and only then removes all but the newest `keep`. Gives the file's path.
  std::string save(int64_t step, Safetensors contents, int64_t keep) const;

  /// Renames a damaged checkpoint, so that it never counts as one of those kept.
  static void set_aside(const std::string& path);

 private:
  std::string path_;
  int lock_ = -1;
};

}  // namespace burnish::checkpoint
