#include "train/labels.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <numeric>

#include "core/errors.h"
#include "data/cells.h"
#include "data/feed.h"

namespace burnish::train {
namespace {

// Empty unless every name is a whole number, and some differ from their positions.
std::map<double, int64_t> positions_of_numbers(const std::vector<std::string>& classes) {
  std::map<double, int64_t> positions;
  bool differs = false;
  for (const std::string& name : classes) {
    int64_t number = 0;
    const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
    if (error != std::errc() || end != name.data() + name.size()) return {};
    differs = differs || number != std::ssize(positions);
    positions.emplace(static_cast<double>(number), std::ssize(positions));
  }
  return differs ? positions : std::map<double, int64_t>();
}

}  // namespace

data::Column as_numbers(const data::Column& target, const std::vector<std::string>& classes) {
  if (!target.words.empty()) return data::labels_from_words(target, classes.empty() ? target.words : classes);
  target.require_readable();
  const std::map<double, int64_t> positions = positions_of_numbers(classes);
  if (positions.empty() || target.type.size() != target.rows()) return target;
  const Array labels = Array::uninitialized({DType::Int64, target.type.shape});
  data::for_each_value(target, [&](int64_t row, double label) {
    const auto found = positions.find(label);
    if (found == positions.end()) {
      reject(
          "{}: row {} has the label {}, which is none of the model's classes; `burnish inspect` lists them (rows count "
          "from 0)",
          target.place, row, label);
    }
    labels.set(row, found->second);
  });
  return data::Column::of(target.name, target.place, labels);
}

std::vector<double> balancing_weights(const data::Column& labels, int64_t classes) {
  std::vector<double> counts(classes);
  data::for_each_value(labels, [&](int64_t, double label) {
    if (label != kIgnoredLabel) ++counts[static_cast<size_t>(label)];
  });
  const double share =
      std::reduce(counts.begin(), counts.end()) / static_cast<double>(classes - std::ranges::count(counts, 0.0));
  for (double& count : counts) count = count > 0 ? share / count : 0;
  return counts;
}

void next_tokens(const Array& tokens, const Array& is_real, Array& labels) {
  if (!labels || labels.shape() != tokens.shape()) labels = Array::uninitialized({DType::Int64, tokens.shape()});
  const int64_t length = tokens.shape().back();
  const auto is_token = [&](int64_t i) { return !is_real || is_real.get<double>(i) != 0; };
  for (int64_t i = 0; i < tokens.size(); ++i) {
    const bool has_next = (i + 1) % length != 0 && is_token(i) && is_token(i + 1);
    labels.data<int64_t>()[i] = has_next ? tokens.get<int64_t>(i + 1) : kIgnoredLabel;
  }
}

}  // namespace burnish::train
