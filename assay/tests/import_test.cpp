#include <gtest/gtest.h>

#include "import/readers.h"
#include "support/error.h"
#include "support/times.h"

namespace assay {
namespace {

/// "A.a=passed A.b=failed", with " | " between targets.
std::string outline(const Imported& imported) {
  std::string text;
  for (const Target& target : imported.targets) {
    if (!text.empty()) text += " |";
    for (const Case& test : target.cases) text += " " + test.name + "=" + std::string(status_name(test.status));
  }
  return text.empty() ? text : text.substr(1);
}

std::string outline_of_log(std::string_view log) { return outline(read_gtest_log(log, "log")); }

std::string outline_of_cases(const std::string& cases) {
  return outline(read_xml("<testsuite name='S'>" + cases + "</testsuite>", "xml"));
}

TEST(GtestLog, DoesNotCountTheSummaryAgain) {
  const Imported log = read_gtest_log(
      "[ RUN ] P/A.a/0\n[ FAILED ] P/A.a/0, where GetParam() = (1, 2) (30 ms)\n[ DISABLED ] A.DISABLED_b\n"
      "[==========] 1 test from 1 test suite ran.\n[ FAILED ] 1 test, listed below:\n"
      "[ FAILED ] P/A.a/0, where GetParam() = (1, 2)\n",
      "log");
  ASSERT_EQ(outline(log), "P/A.a/0=failed A.DISABLED_b=suppressed");
  EXPECT_EQ(log.targets[0].cases[0].parameters, "(1, 2)");
  EXPECT_EQ(log.targets[0].cases[0].seconds, 0.03);
}

TEST(GtestLog, StripsGuttersAndTimeStampsFromOutput) {
  const Imported log = read_gtest_log(
      " 9 2024-03-02T09:11:05Z [ RUN      ] A.a\n10 2024-03-02T09:11:06Z   42 words\n"
      "11 2024-03-02T09:11:07Z tail[       OK ] A.a (1 ms)\n",
      "log");
  ASSERT_EQ(outline(log), "A.a=passed");
  EXPECT_EQ(log.targets[0].cases[0].output, "  42 words\ntail\n");
  EXPECT_EQ(log.targets[0].cases[0].started, parse_instant("2024-03-02T09:11:05Z"));
}

TEST(GtestLog, ACaseWithoutAnEndHasCrashed) {
  EXPECT_EQ(
      outline_of_log("[ RUN ] A.a\nSegmentation fault\n[==========] Running 1 test from 1 test suite.\n[ RUN ] B.b"),
      "A.a=crashed | B.b=crashed");
}

TEST(GtestLog, FollowsInterleavedPrograms) {
  EXPECT_EQ(outline_of_log("1: [ RUN ] A.a\n2: [ RUN ] B.b\n1: [ OK ] A.a\n2: [ FAILED ] B.b\n"),
            "A.a=passed B.b=failed");
}

TEST(GtestLog, AFailedSuiteSetUpIsNoSkip) {
  EXPECT_EQ(outline_of_log("[ RUN ] A.a\n[ SKIPPED ] A.a\n[ FAILED ] A: SetUpTestSuite or TearDownTestSuite\n"),
            "A.a=failed");
}

TEST(GtestLog, RepeatsBecomeAttempts) {
  const std::string start = "[==========] Running 1 test from 1 test suite.\n[ RUN ] A.a\n";
  const Imported log = read_gtest_log("Repeating all tests (iteration 1) . . .\n" + start + "[ FAILED ] A.a (0 ms)\n" +
                                          "Repeating all tests (iteration 2) . . .\n" + start + "[ OK ] A.a (0 ms)\n",
                                      "log");
  ASSERT_EQ(outline(log), "A.a=failed");
  EXPECT_EQ(log.targets[0].cases[0].attempts.size(), 2U);
}

TEST(GtestLog, SaysWhenABriefLogHidesCases) {
  const Imported log = read_gtest_log("[  FAILED  ] A.a (0 ms)\n[==========] 9 tests from 1 test suite ran.\n", "log");
  EXPECT_EQ(outline(log), "A.a=failed");
  EXPECT_EQ(log.warnings.size(), 1U);
}

TEST(GtestLog, SurvivesLostLineBreaksAndBrokenColours) {
  EXPECT_EQ(outline_of_log("[ RUN ] A.a [ OK ] A.a (0 ms) [0;32m[ RUN ] [mA.b [0;31m[ FAILED ] [mA.b (1 ms)"),
            "A.a=passed A.b=failed");
}

TEST(GtestLog, DoesNotCountLinesThatTheTextAroundItQuotes) {
  EXPECT_EQ(outline_of_log("I get [  FAILED  ] A.a, see:\n[==========] Running 1 test from 1 test suite.\n"
                           "[ RUN ] A.a\n[ FAILED ] A.a (1 ms)\nWhy `[ FAILED ] A.a (1 ms)`?\n"),
            "A.a=failed");
}

TEST(GtestLog, LeavesOtherLogsAlone) {
  EXPECT_TRUE(
      read_gtest_log("I see [ FAILED ] a lot.\n[OK] app.start\n[  OK  ] Started cron.\n", "log").targets.empty());
}

TEST(Junit, KnowsItsDialects) {
  EXPECT_EQ(outline_of_cases("<testcase classname='A' name='a'><flakyError/></testcase>"), "A.a=flaky");
  EXPECT_EQ(outline_of_cases("<testcase name='a'><rerunFailure/><failure/></testcase>"), "a=failed");
  EXPECT_EQ(outline_of_cases("<testcase name='a' status='notrun' result='suppressed'/>"), "a=suppressed");
  EXPECT_EQ(outline_of_cases("<testcase name='a' status='fail'><failure message='Timeout'/></testcase>"),
            "a=timed_out");
  EXPECT_EQ(
      outline_of_cases("<testcase name='a' status='notrun'><skipped message='Unable to find executable'/></testcase>"),
      "a=failed");
  EXPECT_EQ(outline_of_cases("<error message='no context'/>"), "S.(outside any case)=failed");
}

TEST(Junit, RefusesEndlessNesting) {
  std::string opening;
  std::string closing;
  for (int i = 0; i < 1000; ++i) {
    opening += "<testsuite>";
    closing += "</testsuite>";
  }
  EXPECT_THROW(outline_of_cases(opening + closing), InputError);
}

TEST(ResultStore, ReadsCellsCopiedOneToALine) {
  const Imported page = read_resultstore_page(
      "//a:b Target status: Failed\nTarget ran on December 31, 2023 at 11:59:00 PM GMT+1 for 1 hr, 2 min\n1 Passed\n"
      "Status\nTest\nStart time\nRun time\nTimed out\nA.a (shard 12)\nJan 1, 12:05 AM\n1m 3s\nSuppressed\tA.b\t\t0s\n"
      "Items per page:\n1 - 2 of 17\n",
      "page");
  ASSERT_EQ(outline(page), "A.a=timed_out A.b=suppressed");
  const Target& target = page.targets[0];
  EXPECT_EQ(target.name, "//a:b");
  EXPECT_EQ(target.seconds, 3720);
  EXPECT_EQ(target.cases[0].shard, 12);
  EXPECT_EQ(target.cases[0].seconds, 63);
  EXPECT_EQ(target.cases[0].started, parse_instant("2023-12-31T23:05:00Z"));
  EXPECT_EQ(page.warnings.size(), 1U);
}

}  // namespace
}  // namespace assay
