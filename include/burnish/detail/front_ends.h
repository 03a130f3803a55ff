#pragma once

#include <functional>
#include <string>

#include "burnish/model.h"

// What the command and the Python package need beyond the public API. Like all of `burnish::detail`, it may change in
// any release.
namespace burnish::detail {

/// Writes a file atomically, from the pieces that `next` gives until one is empty.
BURNISH_API void save_file(const std::string& path, const std::function<std::string()>& next);

/// Throws an InputError if a file cannot be written at `path`, and leaves nothing there. Call it before long work.
BURNISH_API void require_writable(const std::string& path);

/// From now on the model runs as if it had been loaded with these options.
BURNISH_API void set_execution(Model& model, const ExecutionOptions& options);

}  // namespace burnish::detail
