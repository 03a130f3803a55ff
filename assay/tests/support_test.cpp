#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

#include "process/command.h"
#include "report/json_writer.h"
#include "run/bisection.h"
#include "run/shards.h"
#include "support/encoding.h"
#include "support/text.h"
#include "support/times.h"

namespace assay {
namespace {

TEST(Glob, MatchesWholeNamesAndTakesBracketsLiterally) {
  EXPECT_TRUE(matches_glob("Conv.Backward", "Conv.*"));
  EXPECT_TRUE(matches_glob("aXbXc", "*X?"));
  EXPECT_TRUE(matches_glob("test[1]", "test[1]"));
  EXPECT_FALSE(matches_glob("Conv.Backward", "Conv"));
  EXPECT_FALSE(matches_glob("test1", "test[1]"));
}

TEST(Times, InstantsHonourTheirZone) {
  EXPECT_EQ(format_instant(*parse_instant("2024-03-02T09:11:05.25+01:30")), "2024-03-02T07:41:05.250Z");
  EXPECT_EQ(format_instant(*parse_instant("2024-02-29 23:59:59")), "2024-02-29T23:59:59.000Z");
  EXPECT_FALSE(parse_instant("2023-02-29T00:00:00"));
  EXPECT_FALSE(parse_instant("1970-01-01T00:00:00"));
}

TEST(Times, DurationsComeInManySpellings) {
  EXPECT_EQ(parse_seconds("0."), 0);
  EXPECT_EQ(parse_seconds("0.12s"), 0.12);
  EXPECT_EQ(parse_seconds("1,234.5"), 1234.5);
  EXPECT_EQ(parse_seconds("0,25"), 0.25);
  EXPECT_FALSE(parse_seconds("-1"));
  EXPECT_FALSE(parse_seconds("nan"));
}

TEST(JsonWriter, KeepsAnyBytesInsideTheString) {
  std::string written;
  JsonWriter json([&](std::string_view piece) { written += piece; });
  json.text("</script>\"\\\x01 \xC3\xA4 \xE4").flush();
  EXPECT_EQ(written, "\"\\u003c/script>\\\"\\\\\\u0001 \xC3\xA4 \xEF\xBF\xBD\"");
}

TEST(Command, PrintsAsAShellWouldReadIt) {
  const Command command{{"./t", "it's *"}, "/a b", {{"GONE", std::nullopt}, {"X", "1 2"}}};
  EXPECT_EQ(command.to_string(), "cd '/a b' && env -u GONE X='1 2' ./t 'it'\\''s *'");
}

TEST(Shards, AreEven) {
  std::array<int, 4> sizes{};
  for (int i = 0; i < 4000; ++i) ++sizes.at(shard_of("Suite.Case/" + std::to_string(i), 4) - 1);
  for (const int size : sizes) EXPECT_NEAR(size, 1000, 100);
}

// Machines with different releases must agree. The published FNV-1a of "foobar" is 0x85944171f73967e8.
TEST(Shards, NeverChange) { EXPECT_EQ(shard_of("foobar", 1000), (0x85944171f73967e8U ^ 0x85944171U) % 1000 + 1); }

TEST(Shards, RecordedTimesEvenThemOut) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int count = 2; count < 8; ++count) {
    std::vector<Target> recorded(1);
    double longest = 0;
    for (int i = 0; i < 60; ++i) {
      Case& test = recorded[0].cases.emplace_back();
      test.name = std::to_string(i);
      test.seconds = std::lognormal_distribution<double>(0, 1)(random);
      longest = std::max(longest, *test.seconds);
    }
    const Sharding sharding(count, recorded);
    std::ranges::reverse(recorded[0].cases);
    const Sharding reordered(count, recorded);
    std::vector<double> loads(count);
    for (const Case& test : recorded[0].cases) {
      loads.at(sharding.shard_for("", test.name) - 1) += *test.seconds;
      EXPECT_EQ(sharding.shard_for("", test.name), reordered.shard_for("", test.name));
    }
    EXPECT_LE(std::ranges::max(loads), std::max(longest, 1.05 * std::ranges::min(loads)));
    EXPECT_EQ(sharding.shard_for("", "new"), shard_of("new", count));
  }
}

TEST(Bisection, FindsExactlyTheCasesThatAreNeeded) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 200; ++round) {
    std::vector<size_t> suspects(1 + random() % 1000);
    std::iota(suspects.begin(), suspects.end(), 0);
    std::vector<size_t> culprits;
    std::ranges::sample(suspects, std::back_inserter(culprits), 1 + round % 3, random);
    size_t probes = 0;
    const auto fails_after = [&](const std::vector<size_t>& chosen) {
      ++probes;
      return std::ranges::includes(chosen, culprits);
    };
    EXPECT_EQ(find_culprits(suspects, fails_after), culprits);
    EXPECT_LE(probes, 20 * culprits.size());
  }
}

TEST(Base64, MatchesTheRfcAndComesBack) {
  EXPECT_EQ(encode_base64("foob") + encode_base64("fooba") + encode_base64("foobar"), "Zm9vYg==Zm9vYmE=Zm9vYmFy");
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (std::string bytes; bytes.size() < 50; bytes += static_cast<char>(random())) {
    EXPECT_EQ(decode_base64(encode_base64(bytes)), bytes);
  }
}

}  // namespace
}  // namespace assay
