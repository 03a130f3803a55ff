#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "burnish/export.h"
#include "burnish/notes.h"

namespace burnish {

struct DownloadProgress {
  std::string file;   // its name in the repository
  int64_t bytes = 0;  // that are on disk, those of an earlier attempt included
  int64_t total = 0;  // zero if the server does not say
  bool is_done = false;
};

struct FetchOptions {
  Notes on_note;

  /// Called often while a file arrives. An exception from it ends the download, which a later call resumes.
  std::function<void(const DownloadProgress&)> on_progress;
};

/// For "hf:OWNER/NAME[@REVISION][/FILE]": brings that model and its settings from Hugging Face into the usual cache,
/// unless they are there, and gives the path to load. Any other path comes back as it is. `Model::load` calls this too.
BURNISH_API std::string fetch_model(const std::string& name, const FetchOptions& options = {});

}  // namespace burnish
