// inputs/ holds the fuzzer's seeds. An input with which it finds a fault joins them.
#include <gtest/gtest.h>

#include <filesystem>

#include "support/files.h"
#include "target.h"

namespace assay {
namespace {

TEST(KeptInputs, AreReadOrRefused) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(ASSAY_FUZZ_INPUTS)) {
    EXPECT_NO_THROW(fuzz(read_file(entry.path()))) << entry.path();
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace assay
