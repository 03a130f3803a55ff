#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "results/results.h"

// One reader per format. Each throws an InputError that names the place; the caller adds the file.
namespace assay {

struct Imported {
  std::vector<Target> targets;
  std::vector<std::string> warnings;
  std::vector<std::string> files;  // those that were read, where a folder was named
};

/// `name` is for the target, in formats that name none. These two give no target if the text is not theirs.
Imported read_gtest_log(std::string_view text, const std::string& name);
Imported read_resultstore_page(std::string_view text, const std::string& name);

/// JUnit in its dialects (GoogleTest's and Bazel's among them), or CTest's Test.xml. Unless the text is
/// decoded already, its declaration may give the encoding.
Imported read_xml(std::string_view text, const std::string& name, bool is_decoded = true);

/// GoogleTest's JSON or assay's own.
Imported read_json(std::string_view text, const std::string& name);

/// One case of assay's JSON, which is how the history stores a case's details.
Case read_case_json(std::string_view text);

}  // namespace assay
