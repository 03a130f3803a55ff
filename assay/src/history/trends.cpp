#include "history/trends.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "report/console.h"
#include "report/json_report.h"
#include "report/json_writer.h"
#include "support/encoding.h"
#include "support/times.h"

namespace assay {
namespace {

// Two changes are one break and its repair.
constexpr int changes_that_mean_flaky = 3;
constexpr double slower_factor = 1.5;
constexpr double slower_margin_seconds = 0.05;  // below this, a busy machine explains it
constexpr size_t max_printed = 20;

bool is_flaky(const std::vector<Sample>& samples) {
  int changes = 0;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (samples[i].status == Status::Flaky) return true;
    if (i > 0 && is_pass(samples[i].status) != is_pass(samples[i - 1].status)) ++changes;
  }
  return changes >= changes_that_mean_flaky;
}

std::optional<int64_t> first_failure(const std::vector<Sample>& samples) {
  std::optional<int64_t> first;
  for (auto sample = samples.rbegin(); sample != samples.rend() && is_failure(sample->status); ++sample) {
    first = sample->run;
  }
  return first;
}

std::optional<double> usual_seconds_if_slower(const std::vector<Sample>& samples) {
  const Sample& latest = samples.back();
  if (!is_pass(latest.status) || !latest.seconds) return std::nullopt;
  std::vector<double> earlier;
  for (const Sample& sample : samples) {
    if (&sample != &latest && is_pass(sample.status) && sample.seconds) earlier.push_back(*sample.seconds);
  }
  if (earlier.empty()) return std::nullopt;
  std::ranges::sort(earlier);
  const double median = earlier[earlier.size() / 2];
  const bool slower = *latest.seconds > std::max(median * slower_factor, median + slower_margin_seconds);
  return slower ? std::optional(median) : std::nullopt;
}

void write_list(JsonWriter& json, std::string_view key, const std::vector<Trend>& trends) {
  json.key(key).open('[');
  for (const Trend& trend : trends) {
    json.new_line().open('{').key("target").text(trend.target).key("name").text(trend.name);
    if (key == "failing") json.key("first_failure").integer(trend.first_failure);
    if (key == "slower") json.key("usual_seconds").number(trend.usual_seconds);
    json.key("results").open('[');
    for (const Sample& sample : trend.samples) {
      json.open('{').key("run").integer(sample.run).key("status").text(status_name(sample.status));
      json.key("seconds").number(sample.seconds).close('}');
    }
    json.close(']').close('}');
  }
  json.close(']');
}

void print_list(std::FILE* out, const char* heading, const std::vector<Trend>& trends,
                std::string (*describe)(const Trend&)) {
  if (trends.empty()) return;
  fmt::print(out, "\n{}\n", heading);
  for (size_t i = 0; i < std::min(trends.size(), max_printed); ++i) {
    print_line(out, fmt::format("  {}  ({}): {}", trends[i].name, trends[i].target, describe(trends[i])));
  }
  if (trends.size() > max_printed) fmt::print(out, "  and {} more\n", trends.size() - max_printed);
}

}  // namespace

Trends find_trends(History& history, const std::vector<std::string>& targets) {
  Trends trends{.runs = history.runs()};
  for (const std::string& target : targets) {
    for (const auto& [name, samples] : history.samples(target, trend_window)) {
      if (const auto run = first_failure(samples)) trends.failing.push_back({target, name, samples, *run});
      if (is_flaky(samples)) trends.flaky.push_back({target, name, samples});
      if (const auto usual = usual_seconds_if_slower(samples))
        trends.slower.push_back({target, name, samples, 0, *usual});
    }
  }
  // The newest break and the largest loss come first.
  const auto order = [](const Trend& trend) {
    const double loss = trend.samples.back().seconds.value_or(0) - trend.usual_seconds;
    return std::tuple(-trend.first_failure, trend.usual_seconds > 0 ? -loss : 0, std::string_view(trend.target),
                      std::string_view(trend.name));
  };
  for (auto* list : {&trends.failing, &trends.flaky, &trends.slower}) std::ranges::sort(*list, {}, order);
  return trends;
}

void write_trends_json(const Trends& trends, const Sink& sink) {
  JsonWriter json(sink);
  json.open('{').key("version").integer(json_version).key("runs").open('[');
  for (const RunSummary& run : trends.runs) {
    json.new_line()
        .open('{')
        .key("id")
        .integer(run.id)
        .key("recorded")
        .instant(run.recorded)
        .key("title")
        .text(run.title);
    json.key("passed").integer(run.totals.passed).key("failed").integer(run.totals.failed);
    json.key("skipped").integer(run.totals.skipped).close('}');
  }
  json.close(']');
  write_list(json, "failing", trends.failing);
  write_list(json, "flaky", trends.flaky);
  write_list(json, "slower", trends.slower);
  json.close('}').close('\n').flush();
}

void print_trends(const Trends& trends, std::FILE* out) {
  if (trends.runs.empty()) {
    fmt::print(out, "No runs yet. `assay run` and `assay import` record them.\n");
    return;
  }
  constexpr const char* row = "{:>5}  {:<19}  {:>7} {:>7} {:>7}  {}\n";
  fmt::print(out, row, "run", "recorded (UTC)", "passed", "failed", "skipped", "command");
  for (size_t i = 0; i < std::min(trends.runs.size(), max_printed); ++i) {
    const RunSummary& run = trends.runs[i];
    fmt::print(out, row, run.id, format_instant(run.recorded).substr(0, 19).replace(10, 1, " "), run.totals.passed,
               run.totals.failed, run.totals.skipped, printable(run.title));
  }
  print_list(out, "Failing", trends.failing, [](const Trend& trend) {
    const bool no_pass = trend.first_failure == trend.samples.front().run;
    return fmt::format("since run {}{}", trend.first_failure, no_pass ? ", with no pass in view" : "");
  });
  print_list(out, "Flaky", trends.flaky, [](const Trend& trend) {
    const auto clean = std::ranges::count(trend.samples, Status::Passed, &Sample::status);
    return fmt::format("passed at the first try in {} of {} runs", clean, trend.samples.size());
  });
  print_list(out, "Slower", trends.slower, [](const Trend& trend) {
    return fmt::format("{:.3f} s, usually {:.3f} s", trend.samples.back().seconds.value_or(0), trend.usual_seconds);
  });
}

}  // namespace assay
