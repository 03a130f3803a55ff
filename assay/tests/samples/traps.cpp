// Every way for a GoogleTest program to mislead a runner. TRAP chooses those that concern the whole program, and
// SAMPLE_FOLDER is where cases leave their traces.

#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string trace_path(const std::string& name) { return variable("SAMPLE_FOLDER") + "/" + name; }

bool is_first_time(const std::string& name) {
  const bool first = !std::ifstream(trace_path(name));
  std::ofstream(trace_path(name)) << name;
  return first;
}

void sleep_for_good() {
  while (true) pause();
}

/// The child keeps the output pipe open.
void leave_child(const std::string& name) {
  const pid_t child = fork();
  if (child == 0) sleep_for_good();
  std::ofstream(trace_path(name + ".part")) << child;
  std::rename(trace_path(name + ".part").c_str(), trace_path(name).c_str());
}

void report_process() {
  std::printf("pid=%d device=%s\n", getpid(), variable("CUDA_VISIBLE_DEVICES").c_str());
  std::fflush(stdout);
}

void act_as_leak_checker() {
  std::fputs("SUMMARY: LeakSanitizer: 64 byte(s) leaked in 1 allocation(s).\n", stderr);
  _exit(23);
}

TEST(Plain, Passes) { SUCCEED(); }
TEST(Plain, Fails) { EXPECT_EQ(1 + 1, 3); }
TEST(Plain, Skips) { GTEST_SKIP() << "no device"; }
TEST(Plain, DISABLED_Never) { std::abort(); }
TEST(Plain, EndsMidLine) { std::printf("no newline"); }
TEST(Plain, FailsThenSkips) {
  ADD_FAILURE() << "first";
  GTEST_SKIP();
}
TEST(Plain, PrintsAnotherLog) { std::puts("[ RUN      ] Plain.Fails\n[  FAILED  ] Plain.Fails (0 ms)"); }
TEST(PlainDeathTest, Dies) { EXPECT_DEATH(std::abort(), ""); }

TEST(Trap, ExitsZero) { std::exit(0); }
TEST(Trap, ClaimsOkAndExits) {
  std::puts("[       OK ] Trap.ClaimsOkAndExits (0 ms)");
  std::exit(0);
}
TEST(Trap, Leaks) { std::atexit(act_as_leak_checker); }
TEST(Trap, LeavesChild) { leave_child("left"); }
TEST(Trap, Hangs) {
  leave_child("hung");
  sleep_for_good();
}
TEST(Trap, Floods) {
  std::puts("first words");
  for (int i = 0; i < 100'000; ++i) std::printf("line %d of a very long and very dull account\n", i);
  std::printf("%s last words", std::string(300'000, 'x').c_str());
}
TEST(Trap, PrintsAnything) {
  constexpr char bytes[] = "</script><img src=x onerror=alert(1)> ]]> \x01\xff\0 \x1b[31mred\x1b[0m\n";
  std::fwrite(bytes, 1, sizeof bytes - 1, stdout);
  FAIL() << "<b>&amp;</b>";
}
TEST(Trap, FailsOnce) { EXPECT_FALSE(is_first_time("once")); }
TEST(Trap, SkipsItsRetry) {
  if (!is_first_time("skip")) GTEST_SKIP();
  FAIL();
}
TEST(Trap, PassesOnce) { EXPECT_TRUE(is_first_time("again")); }

class BrokenSetUp : public testing::Test {
 protected:
  static void SetUpTestSuite() { FAIL() << "no context"; }
};
TEST_F(BrokenSetUp, LooksSkipped) { SUCCEED(); }

// As with a GPU context, one case spoils the process for all that follow.
bool poisoned = false;
class Context : public testing::TestWithParam<int> {};
TEST_P(Context, Launches) {
  report_process();
  poisoned |= GetParam() == 2;
  EXPECT_FALSE(poisoned);
}
INSTANTIATE_TEST_SUITE_P(Shared, Context, testing::Range(0, 6));

bool left_dirty = false;
TEST(Order, Innocent) { SUCCEED(); }
TEST(Order, LeavesState) { left_dirty = true; }
TEST(Order, AlsoInnocent) { SUCCEED(); }
TEST(Order, NeedsCleanState) { EXPECT_FALSE(left_dirty); }

class Device : public testing::TestWithParam<int> {};
TEST_P(Device, IsMineAlone) {
  report_process();
  const std::string claim = trace_path("device" + variable("CUDA_VISIBLE_DEVICES"));
  ASSERT_EQ(symlink("taken", claim.c_str()), 0);
  usleep(30'000);
  unlink(claim.c_str());
}
INSTANTIATE_TEST_SUITE_P(Slots, Device, testing::Range(0, 6));

class Environment : public testing::Environment {
  void SetUp() override {
    if (variable("TRAP") == "global-skip") GTEST_SKIP() << "no GPU in this machine";
    if (variable("TRAP") == "global-failure") FAIL() << "no driver";
  }
  void TearDown() override {
    if (variable("TRAP") == "global-tear-down") FAIL() << "no driver to close";
  }
};

}  // namespace

int main(int argc, char** argv) {
  const std::string trap = variable("TRAP");
  if (trap == "cannot-list") std::raise(SIGSEGV);
  std::puts("Banner.\n  NotACase");
  testing::InitGoogleTest(&argc, argv);
  testing::AddGlobalTestEnvironment(new Environment);
  if (trap == "vanishing" && !GTEST_FLAG_GET(list_tests)) GTEST_FLAG_SET(filter, "Nothing");
  if (trap == "silent") {
    testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
    delete listeners.Release(listeners.default_result_printer());
  }
  const int status = RUN_ALL_TESTS();
  return trap == "drops-status" ? 0 : status;
}
