#pragma once

#include <string>

#include "import/readers.h"

namespace assay {

/// Reads a result file of any known format. `name` is for a target that the file does not name.
/// Throws an InputError that names the file and the place.
Imported import_file(const std::string& path, const std::string& name, const std::string& encoding = "");

/// Reads every test.xml under a bazel-testlogs folder. A bad file joins `errors`, and the others are still read.
Imported import_bazel_tree(const std::string& folder, const std::string& encoding, std::vector<std::string>& errors);

}  // namespace assay
