#include "tasks/supervised/labels.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/errors.h"
#include "data/spool.h"
#include "data/text.h"
#include "feed/batch.h"

namespace burnish::tasks {
namespace {

constexpr double kVoidPixel = 255;

// parse_number also reads true and false, which are names here.
std::optional<double> number_in_label(const std::string& label) {
  return label.empty() || label[0] >= 'A' ? std::nullopt : data::parse_number(label);
}

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

// Decimals in a text file are read as they are written, since 4.1 and 4.10 may be two classes.
bool is_read_as_text(const data::Column& column) {
  const auto* numbers = column.as<data::Dense>();
  return numbers == nullptr ? column.as<data::Ragged>() == nullptr
                            : numbers->cells.text && is_float(numbers->type.dtype) && numbers->type.rank() == 1;
}

// Each different value, and the first row that has it.
std::map<double, int64_t> values_in(const data::Column& column, const data::Dense& numbers) {
  constexpr size_t kMostLabels = size_t{1} << 22;
  std::map<double, int64_t> rows;
  double last = NAN;
  numbers.for_each_value([&](int64_t row, double value) {
    if (value == std::exchange(last, value)) return;
    if (!std::isfinite(value))
      reject("{}: {} has the label {}; correct the data", column.place, column.place_of(row), value);
    if (rows.size() < kMostLabels) rows.emplace(value, row);
  });
  return rows;
}

std::string label_at(const data::Column& column, const data::RowText& texts, int64_t row) {
  std::string label = canonical_label(texts(row));
  if (label.empty()) reject("{}: {} is empty; fill it in or remove the row", column.place, column.place_of(row));
  return label;
}

}  // namespace

std::string canonical_label(std::string_view text) { return data::composed(data::trimmed(text)); }

bool is_per_position(const data::Column& column) {
  const auto* numbers = column.as<data::Dense>();
  return numbers != nullptr && numbers->type.size() > numbers->rows();
}

LabelSet LabelSet::in(const data::Column& column) {
  std::unordered_set<std::string> labels;
  if (is_read_as_text(column)) {
    const data::RowText texts = column.texts();
    for (int64_t row = 0; row < column.rows(); ++row) labels.insert(label_at(column, texts, row));
  } else {
    for (const auto& [value, row] : values_in(column, column.dense())) {
      if (value != feed::kIgnoredLabel) labels.insert(fmt::to_string(value));
    }
  }
  return of({labels.begin(), labels.end()});
}

LabelSet LabelSet::of(std::vector<std::string> labels) {
  std::ranges::sort(labels);
  labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
  if (std::ranges::all_of(labels, [](const std::string& label) { return number_in_label(label).has_value(); }))
    std::ranges::stable_sort(labels, {}, number_in_label);
  return {std::move(labels)};
}

bool LabelSet::are_indices_below(int64_t count) const {
  return std::ranges::all_of(names, [&](const std::string& name) {
    const auto number = number_in_label(name);
    return number && *number >= 0 && *number < static_cast<double>(count) && *number == std::floor(*number);
  });
}

std::string LabelSet::listed() const {
  constexpr size_t kMostListed = 20;
  std::span first(names.data(), std::min(names.size(), kMostListed));
  return fmt::format("{}{}", first, first.size() < names.size() ? " and more" : "");
}

std::function<std::optional<int64_t>(const std::string&)> Classes::matcher() const {
  std::unordered_map<std::string, int64_t> by_name;
  std::unordered_map<std::string, int64_t> by_lower_case;
  std::map<double, int64_t> by_value;
  for (int64_t i = 0; i < std::ssize(names); ++i) {
    by_name.emplace(canonical_label(names[i]), i);
    by_lower_case.emplace(lower_case(canonical_label(names[i])), i);
    if (const auto number = number_in_label(names[i])) by_value.emplace(*number, i);
  }
  return [=, count = count](const std::string& label) -> std::optional<int64_t> {
    if (const auto found = by_name.find(label); found != by_name.end()) return found->second;
    if (const auto found = by_lower_case.find(lower_case(label)); found != by_lower_case.end()) return found->second;
    const auto number = number_in_label(label);
    if (!number) return std::nullopt;
    if (const auto found = by_value.find(*number); found != by_value.end()) return found->second;
    const bool is_index =
        by_value.empty() && *number >= 0 && *number < static_cast<double>(count) && *number == std::floor(*number);
    return is_index ? std::optional(static_cast<int64_t>(*number)) : std::nullopt;
  };
}

data::Dense Classes::indices_of(const data::Column& column, std::string_view advice) const {
  const auto match = matcher();
  // Numbers that their file names go by those names, unless the model has others for as many classes.
  const std::vector<std::string>& given = column.class_names;
  const auto is_named = [&](const std::string& name) { return match(canonical_label(name)).has_value(); };
  const bool goes_by_name =
      !names.empty() && !given.empty() && (std::ssize(given) != count || std::ranges::any_of(given, is_named));
  const auto label_of = [&](double value) {
    const bool has_name = goes_by_name && value >= 0 && value < static_cast<double>(given.size());
    return has_name ? canonical_label(given[static_cast<size_t>(value)]) : fmt::to_string(value);
  };
  const auto refuse = [&](int64_t row, const std::string& label) {
    if (!names.empty())
      reject("{}: {} has the label {:?}, which is none of the model's classes, {}; correct it{}", column.place,
             column.place_of(row), label, LabelSet{names}.listed(), advice);
    reject(
        "{}: {} has the label {}, which is out of range: the model has {} classes, so labels must be whole numbers "
        "from 0 to {}; correct it{}",
        column.place, column.place_of(row), label, count, count - 1, advice);
  };
  if (is_read_as_text(column)) {
    const data::RowText texts = column.texts();
    data::Spool indices;
    for (int64_t row = 0; row < column.rows(); ++row) {
      const std::string label = label_at(column, texts, row);
      const std::optional<int64_t> index =
          number_in_label(label) == feed::kIgnoredLabel ? feed::kIgnoredLabel : match(label);
      if (!index) refuse(row, label);
      indices.add(*index);
    }
    return {{DType::Int64, {column.rows()}}, indices.finish().storage()};
  }

  data::Dense numbers = column.dense();
  const std::map<double, int64_t> values = values_in(column, numbers);
  const bool is_binary_mask = count == 2 && !values.contains(1);
  std::map<double, int64_t> renumbered;
  std::optional<std::pair<int64_t, double>> first_fault;
  for (const auto& [value, row] : values) {
    std::optional<int64_t> index = value == feed::kIgnoredLabel ? feed::kIgnoredLabel : match(label_of(value));
    if (!index && value == kVoidPixel && is_per_position(column)) index = is_binary_mask ? 1 : feed::kIgnoredLabel;
    if (!index && (!first_fault || row < first_fault->first)) first_fault = {row, value};
    if (index && static_cast<double>(*index) != value) renumbered[value] = *index;
  }
  if (first_fault) refuse(first_fault->first, label_of(first_fault->second));
  if (renumbered.empty()) return numbers;
  data::Dense indices{{DType::Int64, numbers.type.shape}};
  indices.decode = [numbers, renumbered](int64_t first, int64_t rows, std::byte* bytes) {
    const Array stored = Array::uninitialized({numbers.type.dtype, {rows * numbers.type.size() / numbers.rows()}});
    numbers.read(first, rows, stored.data());
    for (int64_t i = 0; i < stored.size(); ++i) {
      const auto found = renumbered.find(stored.get<double>(i));
      reinterpret_cast<int64_t*>(bytes)[i] = found == renumbered.end() ? stored.get<int64_t>(i) : found->second;
    }
  };
  return indices;
}

}  // namespace burnish::tasks
