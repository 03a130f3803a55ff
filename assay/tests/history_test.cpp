#include "history/history.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "history/trends.h"
#include "import/import.h"
#include "report/json_report.h"
#include "support/files.h"

namespace assay {
namespace {

/// Records a run for each letter of `results`: p for a pass, F for a failure, s for a skip, and S for a slow pass.
Trends trends_after(std::string_view results) {
  History history(":memory:");
  for (const char result : results) {
    Report report;
    Case& test = report.targets.emplace_back("target").cases.emplace_back();
    test.name = "A.a";
    test.status = result == 'F' ? Status::Failed : result == 's' ? Status::Skipped : Status::Passed;
    test.seconds = result == 'S' ? 2 : 1;
    history.record(report, "run");
  }
  return find_trends(history, history.target_names());
}

TEST(Trends, FirstFailureStartsThePresentStreak) {
  const Trends trends = trends_after("pFpFsF");
  ASSERT_EQ(trends.failing.size(), 1U);
  EXPECT_EQ(trends.failing[0].first_failure, 4);
  EXPECT_TRUE(trends_after("FFp").failing.empty());
}

TEST(Trends, OneBreakAndItsRepairAreNotFlaky) {
  EXPECT_TRUE(trends_after("ppFFpp").flaky.empty());
  EXPECT_EQ(trends_after("pFpFp").flaky.size(), 1U);
}

TEST(Trends, SlowerIsAgainstTheMedian) {
  const Trends trends = trends_after("pSppS");
  ASSERT_EQ(trends.slower.size(), 1U);
  EXPECT_EQ(trends.slower[0].usual_seconds, 1);
  EXPECT_TRUE(trends_after("pSSS").slower.empty());
}

// The fixtures stand for what users have stored. They are never regenerated: a new format gets new ones.
TEST(StoredFormats, HistoryVersion1Opens) {
  const ScratchFolder scratch;
  const std::string path = scratch.fresh_path("history.db");
  Database(path).execute(read_file(ASSAY_FIXTURES "/history-v1.sql"));
  History history(path);
  const Report report = *history.load(1, History::Detail::Everything);
  const Case& crash = report.targets.at(0).cases.at(1);
  EXPECT_EQ(crash.name, "Conv.Backward");
  EXPECT_EQ(crash.status, Status::Crashed);
  EXPECT_EQ(crash.diagnosis().kernel, "conv_backward_weights");
  EXPECT_EQ(report.targets[0].cases[0].seconds, 0.25);
  EXPECT_EQ(history.runs_like(history.record(report, "again")), (std::set<int64_t>{1, 2}));
  EXPECT_FALSE(history.size_limit());
}

TEST(StoredFormats, HistoryWithSettingsOpens) {
  const ScratchFolder scratch;
  const std::string path = scratch.fresh_path("history.db");
  Database(path).execute(read_file(ASSAY_FIXTURES "/history-v1-settings.sql"));
  History history(path);
  EXPECT_EQ(history.size_limit(), 5'000'000);
  const Report report = *history.load(2, History::Detail::Everything);
  EXPECT_EQ(report.targets.at(0).cases.at(0).diagnosis().poisoned_by, std::vector<std::string>{"t.py::test_a"});
}

TEST(Pruning, KeepsToTheSizeAndLeavesTheOtherRunsWhole) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  History history(":memory:");
  history.prune(std::nullopt, 200'000);
  std::map<int64_t, size_t> case_counts;
  for (int64_t run = 1; run <= 150; ++run) {
    Report report;
    for (int t = 0; t < 2; ++t) {
      Target& target = report.targets.emplace_back("target" + std::to_string(t));
      for (size_t c = random() % 3 * 40; c > 0; --c) target.cases.emplace_back().name = std::to_string(run);
    }
    case_counts[run] = report.totals().passed;
    ASSERT_EQ(history.record(report, "run"), run);
    ASSERT_LE(history.size(), 200'000);
  }
  ASSERT_GT(history.runs().size(), 20U);
  ASSERT_LT(history.runs().size(), 150U);
  for (const RunSummary& run : history.runs()) {
    const Report report = *history.load(run.id, History::Detail::Everything);
    EXPECT_EQ(report.totals().passed, case_counts[run.id]);
    for (const Target& target : report.targets) {
      for (const Case& test : target.cases) ASSERT_EQ(test.name, std::to_string(run.id));
    }
  }
}

TEST(StoredFormats, JsonVersion1ComesBackUnchanged) {
  const std::string path = ASSAY_FIXTURES "/report-v1.json";
  std::string written;
  write_json({import_file(path, "unused").targets}, [&](std::string_view piece) { written += piece; });
  EXPECT_EQ(written, read_file(path));
}

}  // namespace
}  // namespace assay
