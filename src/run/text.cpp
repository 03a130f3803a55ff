#include "burnish/detail/text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <span>

#include "data/tokenizer/unicode.h"

namespace burnish::detail {
namespace {

std::string listed_metrics(const Score& score, const std::map<std::string, double>& values) {
  std::string text;
  for (const std::string& name : metric_names(score)) {
    if (values.contains(name)) text += fmt::format(", {} {}", name, metric_text(name, values.at(name)));
  }
  return text;
}

}  // namespace

std::string first_few(const std::vector<std::string>& names, size_t most) {
  return fmt::format("{}{}", fmt::join(std::span(names).first(std::min(names.size(), most)), ", "),
                     names.size() > most ? ", ..." : "");
}

std::string count_text(int64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string count_text(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count_text(count), noun, count == 1 ? "" : "s");
}

std::string bytes_text(size_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size >= 1e9) return fmt::format("{:.2f} GB", size / 1e9);
  return size >= 1e6 ? fmt::format("{:.1f} MB", size / 1e6) : fmt::format("{:.1f} kB", size / 1e3);
}

std::string duration_text(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole >= 3600) return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
  return whole >= 60 ? fmt::format("{}m{:02}s", whole / 60, whole % 60) : fmt::format("{:.1f}s", seconds);
}

std::string type_text(DType dtype, const Shape& shape) {
  return fmt::format("{}[{}]", name_of(dtype), fmt::join(shape, ","));
}

std::string percent_text(double share) { return fmt::format("{:.2f}%", 100 * share); }

std::string loss_text(double loss) { return fmt::format("{:#.4g}", loss); }

std::string metric_text(const std::string& name, double value) {
  return name == "accuracy" ? percent_text(value) : loss_text(value);
}

std::vector<std::string> metric_names(const Score& score) {
  std::vector<std::string> names;
  for (const auto& [name, value] : score.metrics)
    names.insert(name == score.main_metric ? names.begin() : names.end(), name);
  return names;
}

std::string score_text(const Score& score) {
  return "loss " + loss_text(score.loss) + listed_metrics(score, score.metrics);
}

std::string baseline_text(const Score& score) {
  const std::string metrics = listed_metrics(score, score.baseline);
  return metrics.empty() ? "" : fmt::format("{} scores {}", score.baseline_name, metrics.substr(2));
}

Rows hardest_classes(const Score& score, size_t most) {
  std::vector<ClassScore> classes = score.classes;
  std::ranges::stable_sort(classes, {}, &ClassScore::f1);
  Rows rows{{classes.size() > most ? fmt::format("hardest of {} classes", classes.size()) : "class", "samples",
             "precision", "recall", "f1"}};
  for (const ClassScore& one : std::span(classes).first(std::min(most, classes.size()))) {
    rows.push_back({one.name, count_text(one.samples), percent_text(one.precision), percent_text(one.recall),
                    fmt::format("{:.4f}", one.f1)});
    for (const auto& [name, value] : one.metrics) {
      if (rows.size() == 2) rows[0].push_back(name);
      rows.back().push_back(fmt::format("{:.4f}", value));
    }
  }
  return rows;
}

std::string to_json(const Score& score, bool in_full) {
  using Json = nlohmann::ordered_json;
  Json json{{"loss", score.loss}};
  if (score.accuracy) json["accuracy"] = *score.accuracy;
  json["samples"] = score.samples;
  json["task"] = score.task;
  json["metrics"] = score.metrics;
  if (in_full && !score.baseline.empty())
    json["baseline"] = {{"name", score.baseline_name}, {"metrics", score.baseline}};
  for (const ClassScore& one : in_full ? score.classes : std::vector<ClassScore>()) {
    json["classes"].push_back({{"name", one.name},
                               {"samples", one.samples},
                               {"precision", one.precision},
                               {"recall", one.recall},
                               {"f1", one.f1}});
    for (const auto& [name, value] : one.metrics) json["classes"].back()[name] = value;
  }
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const size_t valid = data::valid_utf8_length(text);
    for (size_t i = 0; i < std::min(valid + 1, text.size()); ++i) {
      const auto byte = static_cast<unsigned char>(text[i]);
      const bool is_c1 = byte == 0xC2 && i + 1 < valid && static_cast<unsigned char>(text[i + 1]) < 0xA0;
      if (is_c1) {
        shown += fmt::format("\\u{:04x}", static_cast<unsigned char>(text[++i]));
      } else {
        shown += i == valid || byte == 0x7F || (byte < ' ' && byte != '\n') ? fmt::format("\\x{:02x}", byte)
                                                                            : std::string(1, text[i]);
      }
    }
    text.remove_prefix(std::min(valid + 1, text.size()));
  }
  return shown;
}

std::vector<KernelTime> merged_over_nodes(const std::vector<KernelTime>& kernels) {
  std::vector<KernelTime> merged;
  for (const KernelTime& kernel : kernels) {
    auto same = std::ranges::find_if(merged, [&](const KernelTime& other) {
      return other.kernel == kernel.kernel && other.implementation == kernel.implementation;
    });
    if (same == merged.end()) same = merged.insert(same, {kernel.kernel, kernel.implementation});
    same->calls += kernel.calls;
    same->seconds += kernel.seconds;
  }
  std::ranges::stable_sort(merged, std::greater(), &KernelTime::seconds);
  return merged;
}

}  // namespace burnish::detail
