#include <gtest/gtest.h>
#include <malloc.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "burnish/model.h"
#include "support/text_models.h"

// Null unless the address sanitizer, which has its own heap, is linked.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::weak, gnu::visibility("default")]] size_t __sanitizer_get_current_allocated_bytes();

namespace burnish {
namespace {

namespace fs = std::filesystem;

struct Usage {
  int64_t heap_bytes = 0, mapped_bytes = 0, open_files = 0;

  static Usage now() {
    Usage usage{.open_files = std::distance(fs::directory_iterator("/proc/self/fd"), {})};
    if (__sanitizer_get_current_allocated_bytes != nullptr) {
      // It maps ever more, to keep freed blocks apart.
      usage.heap_bytes = static_cast<int64_t>(__sanitizer_get_current_allocated_bytes());
      return usage;
    }
    // Unlike mallinfo2, this is in every glibc that burnish runs on.
    usage.heap_bytes = mallinfo().uordblks;  // NOLINT(clang-diagnostic-deprecated-declarations)
    std::ifstream("/proc/self/statm") >> usage.mapped_bytes;
    usage.mapped_bytes *= getpagesize();
    return usage;
  }
};

// The smallest block that could be lost at every step or load would come to more than this.
void expect_flat(const Usage& early, const Usage& late) {
  constexpr int64_t kHeapSlack = 12 << 10;
  constexpr int64_t kMappedSlack = 1 << 20;
  testing::Test::RecordProperty("heap_growth", late.heap_bytes - early.heap_bytes);
  testing::Test::RecordProperty("mapped_growth", late.mapped_bytes - early.mapped_bytes);
  EXPECT_GT(early.heap_bytes, 0);
  EXPECT_LE(late.heap_bytes, early.heap_bytes + kHeapSlack);
  EXPECT_LE(late.mapped_bytes, early.mapped_bytes + kMappedSlack);
  EXPECT_EQ(late.open_files, early.open_files);
}

class Memory : public testing::Test {
 protected:
  Memory() {
    std::ofstream(path_, std::ios::binary) << model_from_text(R"(
        (float[N,2] x) => (float[N,2] y) <float[2,4] v = {}, float[4] b = {}, float[4,2] w = {}> {
          a = Gemm(x, v, b)
          h = Tanh(a)
          y = MatMul(h, w)
        })");
  }
  ~Memory() override { unlink(path_.c_str()); }

  const std::string path_ = testing::TempDir() + "burnish-memory-" + std::to_string(getpid()) + ".onnx";
  const Tensor rows_ = Tensor::of<float>({5, 2}, {1, 2, -1, 0, 3, 1, 0, -2, 2, 2});
};

// Five rows in batches of two make many epochs, each shuffled and with a short last batch.
TEST_F(Memory, IsFlatOver100000Steps) {
  constexpr int64_t kSettled = 300;
  constexpr int64_t kSteps = kSettled + 100'000;
  Usage early;
  Usage late;
  TrainOptions options{.learning_rate = 1e-3, .steps = kSteps, .batch_size = 2};
  options.on_step = [&](const StepReport& report) {
    if (report.step == kSettled || report.step == kSteps) (report.step == kSettled ? early : late) = Usage::now();
    return true;
  };
  const Dataset data({{"x", rows_}, {"label", Tensor::of<int64_t>({5}, {0, 1, 0, 1, 1})}});
  ASSERT_EQ(Model::load(path_, {.threads = 1}).train(data, options).steps, kSteps);
  expect_flat(early, late);
}

TEST_F(Memory, IsFlatOver1000Loads) {
  const auto load_and_run = [&](int times) {
    for (int i = 0; i < times; ++i) Model::load(path_, {.threads = 1}).run({{"x", rows_}});
    return Usage::now();
  };
  const Usage early = load_and_run(50);
  expect_flat(early, load_and_run(1000));
}

}  // namespace
}  // namespace burnish
