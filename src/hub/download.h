#pragma once

#include <filesystem>

#include "burnish/hub.h"

namespace burnish::hub {

struct RemoteFile {
  std::string url;
  std::string name;   // in the repository
  std::string place;  // for messages
};

/// Brings a file into the folder `blobs`, under the name that the hub's other clients give it, and gives that name.
/// Until its size and checksum are right, it ends in .incomplete, and a later call goes on from there.
/// Processes take turns by a file in `locks`.
std::string download(const RemoteFile& file, const std::filesystem::path& blobs, const std::filesystem::path& locks,
                     const FetchOptions& options);

}  // namespace burnish::hub
