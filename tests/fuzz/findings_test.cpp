// findings/TARGET holds inputs that have shown a fault in what that target reads.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "data/bytes.h"
#include "fuzz/targets.h"

namespace burnish::fuzz {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> findings() {
  std::vector<std::string> names;
  for (const auto& entry : fs::recursive_directory_iterator(FINDINGS_FOLDER)) {
    if (entry.is_regular_file()) names.push_back(entry.path().lexically_relative(FINDINGS_FOLDER));
  }
  std::ranges::sort(names);
  return names;
}

using Finding = testing::TestWithParam<std::string>;

TEST_P(Finding, IsReadOrRefused) {
  const std::map<std::string, void (*)(std::string_view)> targets{{"arrays", arrays},
                                                                  {"tables", tables},
                                                                  {"images", images},
                                                                  {"tokenizers", tokenizers},
                                                                  {"safetensors", safetensors},
                                                                  {"tensorflow", tensorflow},
                                                                  {"onnx", onnx},
                                                                  {"boxes", boxes},
                                                                  {"sounds", sounds}};
  const fs::path path = fs::path(FINDINGS_FOLDER) / GetParam();
  const MappedFile file(path);
  EXPECT_NO_THROW(targets.at(path.parent_path().filename())(data::text_of(file)));
}

INSTANTIATE_TEST_SUITE_P(Kept, Finding, testing::ValuesIn(findings()), [](const auto& info) {
  std::string name = info.param;
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
});

}  // namespace
}  // namespace burnish::fuzz
