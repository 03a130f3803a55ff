// Two thousand cases that do nothing, for the benchmark.

#include <gtest/gtest.h>

#include <string>

namespace {

class Trivial : public testing::Test {
  void TestBody() override { SUCCEED(); }
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  for (int i = 0; i < 2000; ++i) {
    testing::RegisterTest("Trivial", ("Case" + std::to_string(i)).c_str(), nullptr, nullptr, __FILE__, __LINE__,
                          [] { return new Trivial; });
  }
  return RUN_ALL_TESTS();
}
