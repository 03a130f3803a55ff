#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <numeric>

#include "core/atomic_file.h"
#include "core/errors.h"
#include "core/layout.h"
#include "core/processors.h"
#include "core/small_float.h"
#include "core/topology.h"
#include "support/arrays.h"

namespace burnish::testing {
namespace {

namespace fs = std::filesystem;

TEST(SmallFloats, EveryCodeSurvivesARoundTrip) {
  for (const DType dtype : {DType::Float16, DType::BFloat16, DType::Float8E4M3FN, DType::Float8E4M3FNUZ,
                            DType::Float8E5M2, DType::Float8E5M2FNUZ, DType::Float8E8M0, DType::Float4E2M1}) {
    for (uint32_t code = 0; code < 1U << bits_of(dtype); ++code) {
      const double value = decode_small_float(dtype, code);
      if (!std::isnan(value)) {
        ASSERT_EQ(encode_small_float(dtype, value), code) << name_of(dtype);
      }
    }
  }
}

TEST(SmallFloats, HalvesRoundToEvenAndOverflowToInfinity) {
  EXPECT_EQ(encode_small_float(DType::Float16, 1 + 0x1p-11), 0x3C00);
  EXPECT_EQ(encode_small_float(DType::Float16, 1 + 3 * 0x1p-11), 0x3C02);
  EXPECT_EQ(encode_small_float(DType::Float16, 65519), 0x7BFF);
  EXPECT_EQ(encode_small_float(DType::Float16, 65520), 0x7C00);
  EXPECT_EQ(largest_finite(DType::Float8E4M3FN), 448);
}

TEST(Shapes, SizesAreSixtyFourBitsAndImpossibleOnesAreRefused) {
  EXPECT_EQ(element_count({1 << 20, 1 << 20}), int64_t{1} << 40);
  EXPECT_THROW(element_count({int64_t{1} << 40, int64_t{1} << 40}), InputError);
  EXPECT_THROW(element_count({2, -1}), InputError);
  EXPECT_EQ(broadcast_shapes({3, 1}, {0}), (Shape{3, 0}));
  EXPECT_THROW(broadcast_shapes({3}, {2}), InputError);
}

TEST(Layouts, ATransposingCopyPutsEachElementWhereLocateSays) {
  Random random(7);
  for (int trial = 0; trial < 100; ++trial) {
    const Shape shape{random.between(1, 3), random.between(1, 40), random.between(1, 40)};
    const Layout from =
        Layout::dense(shape).transposed(random.pick<Axes>({{0, 2, 1}, {2, 0, 1}, {2, 1, 0}, {1, 2, 0}}));
    std::vector<uint32_t> positions(element_count(shape));
    std::iota(positions.begin(), positions.end(), 0);
    std::vector<uint32_t> copied(positions.size());
    StridedCopy(Layout::dense(from.shape), from, sizeof(uint32_t))(copied.data(), positions.data());
    for (int64_t i = 0; i < std::ssize(copied); ++i) ASSERT_EQ(copied[i], from.locate(i)) << to_string(from.shape);
  }
}

TEST(Layouts, AReshapeThatNeedsNoCopyKeepsEveryElementInItsPlace) {
  Random random(4);
  int views = 0;
  for (int trial = 0; trial < 500; ++trial) {
    const Layout layout =
        Layout::dense({4, 6, 2}).transposed(random.pick<Axes>({{0, 1, 2}, {1, 2, 0}, {2, 0, 1}, {1, 0, 2}}));
    Shape shape{48};
    for (const int64_t factor : {random.between(1, 4), random.between(1, 2), random.between(1, 2)}) {
      shape[0] /= factor;
      shape.insert(shape.begin() + random.between(1, std::ssize(shape)), factor);
    }
    const auto reshaped = layout.reshaped(shape);
    views += reshaped ? 1 : 0;
    for (int64_t i = 0; reshaped && i < 48; ++i) ASSERT_EQ(reshaped->locate(i), layout.locate(i));
  }
  EXPECT_THAT(views, ::testing::AllOf(::testing::Gt(100), ::testing::Lt(500)));
}

class Files : public ::testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder_); }
  void TearDown() override { fs::remove_all(folder_); }

  const fs::path folder_ = fs::path(::testing::TempDir()) / ("burnish-core-" + std::to_string(getpid()));
};

TEST_F(Files, AnAtomicFileAppearsOnlyWhenCommitted) {
  const std::string path = folder_ / "out";
  AtomicFile(path).write("dropped");
  EXPECT_TRUE(fs::is_empty(folder_));
  AtomicFile file(path);
  file.write("kept");
  EXPECT_FALSE(fs::exists(path));
  file.commit();
  EXPECT_EQ(fs::file_size(path), 4);
  EXPECT_THROW(AtomicFile(folder_ / "missing" / "out"), InputError);
}

TEST_F(Files, TheTightestCgroupQuotaCounts) {
  fs::create_directories(folder_ / "outer" / "inner");
  std::ofstream(folder_ / "outer" / "inner" / "cpu.max") << "max 100000\n";
  EXPECT_EQ(cgroup_core_limit(folder_, "/outer/inner"), std::nullopt);
  std::ofstream(folder_ / "outer" / "cpu.max") << "250000 100000\n";
  EXPECT_EQ(cgroup_core_limit(folder_, "/outer/inner"), 3);
  std::ofstream(folder_ / "cpu.cfs_quota_us") << "100000\n";
  std::ofstream(folder_ / "cpu.cfs_period_us") << "100000\n";
  EXPECT_EQ(cgroup_core_limit(folder_, "/outer/inner"), 1);
}

TEST_F(Files, SlowCoresAreLeftOutUnlessNoOthersAreAllowed) {
  const std::vector<int> all{0, 1, 2, 3};
  EXPECT_EQ(fast_cores_among(all, folder_), all);
  const int capacities[] = {414, 414, 870, 1024};
  for (const int core : all) {
    fs::create_directories(folder_ / fmt::format("cpu{}", core));
    std::ofstream(folder_ / fmt::format("cpu{}/cpu_capacity", core)) << capacities[core] << '\n';
  }
  EXPECT_EQ(fast_cores_among(all, folder_), (std::vector{2, 3}));
  EXPECT_EQ(fast_cores_among({0, 1}, folder_), (std::vector{0, 1}));
}

TEST_F(Files, ACacheIsDividedAmongTheCoresThatShareIt) {
  const auto describe = [&](int index, int level, const char* type, const char* size, const char* mask) {
    const fs::path cache = folder_ / fmt::format("cpu4/cache/index{}", index);
    fs::create_directories(cache);
    std::ofstream(cache / "level") << level << '\n';
    std::ofstream(cache / "type") << type << '\n';
    std::ofstream(cache / "shared_cpu_map") << mask << '\n';
    if (size != nullptr) std::ofstream(cache / "size") << size << '\n';
  };
  describe(0, 1, "Instruction", "48K", "10");
  describe(1, 1, "Data", "32K", "10");
  describe(2, 2, "Unified", "1024K", "00000001,000000b0");
  describe(3, 3, "Unified", nullptr, "ff");
  EXPECT_EQ(cache_share(4, 1, folder_), 32 << 10);
  EXPECT_EQ(cache_share(4, 2, folder_), 256 << 10);
  EXPECT_EQ(cache_share(4, 3, folder_), std::nullopt);
  EXPECT_EQ(cache_share(0, 1, folder_), std::nullopt);
}

}  // namespace
}  // namespace burnish::testing
