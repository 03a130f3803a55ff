#include "feed/features.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "core/errors.h"
#include "data/bytes.h"
#include "data/formats/cells.h"
#include "data/spool.h"
#include "data/text.h"
#include "feed/table_cells.h"

namespace burnish::feed {
namespace {

using Encoding = Feature::Encoding;

constexpr int32_t kUnknownCategory = -1;

// What one column holds.
struct Survey {
  bool is_named_category = false;
  bool may_be_category = false;
  int64_t numbers = 0, gaps = 0, words = 0, formatted = 0, first_word_row = 0;
  double sum = 0;
  std::map<std::string, int64_t> categories;  // and their rows

  void add(const TableCells& cells, int64_t row, size_t column, double number) {
    constexpr size_t kMostCategories = size_t{1} << 16;
    if (!std::isnan(number)) {
      ++numbers;
      sum += number;
      if (!may_be_category) return;
    }
    const std::string category = cells.category(row, column, number);
    if (std::isnan(number) && is_missing_number(category)) {
      ++gaps;
    } else if (std::isnan(number)) {
      if (words++ == 0) first_word_row = row;
      formatted += is_formatted_number(category) ? 1 : 0;
    }
    if (categories.size() < kMostCategories || categories.contains(category)) ++categories[category];
  }

  bool is_category() const { return is_named_category || words - formatted > numbers + formatted; }

  bool is_identifier() const {
    constexpr int64_t kManyRows = 20;
    return is_category() && !is_named_category && words >= kManyRows &&
           (2 * std::ssize(categories) > words || categories.size() > UINT16_MAX);
  }
};

// The ways in which pandas and scikit-learn encode a table.
struct Style {
  Encoding several, two;  // for columns of so many categories
  const char* description;
};

constexpr std::array kStyles{Style{Encoding::OneHot, Encoding::OneHot, "one-hot"},
                             Style{Encoding::OneHot, Encoding::DropFirst, "with one flag for two categories"},
                             Style{Encoding::DropFirst, Encoding::DropFirst, "without each first category"},
                             Style{Encoding::Ordinal, Encoding::Ordinal, "as one code each"}};

// In the order of their values if all are numbers, and else of their bytes. A missing cell comes last.
std::vector<std::string> ordered_categories(const Survey& survey, bool gap_is_category) {
  std::vector<std::string> names;
  for (const auto& [name, rows] : survey.categories) {
    if (!name.empty()) names.push_back(name);
  }
  const auto value_of = [](const std::string& name) { return data::parse_number(name); };
  if (std::ranges::all_of(names, [&](const std::string& name) { return value_of(name).has_value(); }))
    std::ranges::sort(names, {}, value_of);
  if (survey.categories.contains("") && (gap_is_category || names.empty())) names.emplace_back();
  return names;
}

Feature feature_for(const Survey& survey, const Style& style, bool gap_is_category, bool flags_gaps) {
  if (!survey.is_category()) {
    return {flags_gaps && survey.gaps > 0 ? Encoding::NumberAndFlag : Encoding::Number,
            survey.numbers > 0 ? survey.sum / static_cast<double>(survey.numbers) : 0};
  }
  Feature feature{.categories = ordered_categories(survey, gap_is_category)};
  feature.encoding = feature.categories.size() == 2 ? style.two : style.several;
  const auto rows_of = [&](const std::string& name) { return survey.categories.at(name); };
  if (feature.encoding == Encoding::Ordinal)
    feature.fill =
        static_cast<double>(std::ranges::max_element(feature.categories, {}, rows_of) - feature.categories.begin());
  return feature;
}

std::vector<Survey> surveys_of(const Columns& columns, const DatasetOptions& options) {
  const TableCells cells(columns);
  std::vector<Survey> surveys(columns.size());
  for (const std::string& name : options.category_columns) {
    const auto found = std::ranges::find(columns, name, &data::Column::name);
    if (found == columns.end())
      reject("--category-column names '{}', which is not among the features; correct it", name);
    surveys[found - columns.begin()].is_named_category = true;
  }
  for (size_t i = 0; i < columns.size(); ++i)
    surveys[i].may_be_category = surveys[i].is_named_category || columns[i]->as<data::Dense>() == nullptr;
  cells.for_each([&](int64_t row, size_t column, double number) { surveys[column].add(cells, row, column, number); });
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!surveys[i].is_category() && surveys[i].words > 0)
      cells.refuse_word(surveys[i].first_word_row, i, "; or name the column in --ignore-column or --category-column");
  }
  return surveys;
}

std::string advice_on_columns(const Columns& columns, const std::vector<Survey>& surveys) {
  std::vector<std::string> names;
  for (size_t i = 0; i < columns.size(); ++i) {
    const std::string& name = columns[i]->name;
    if (surveys[i].is_identifier() || is_identifier_name(name)) names.push_back(name);
  }
  return names.empty()
             ? ""
             : fmt::format("; identifiers are no features, so try --ignore-column '{}'", fmt::join(names, ","));
}

void write_feature(const Feature& feature, double value, double* row) {
  const bool is_known = !std::isnan(value);
  switch (feature.encoding) {
    case Encoding::NumberAndFlag:
      row[1] = is_known ? 0 : 1;
      [[fallthrough]];
    case Encoding::Number:
    case Encoding::Ordinal:
      row[0] = is_known ? value : feature.fill;
      return;
    case Encoding::OneHot:
    case Encoding::DropFirst:
      const int64_t dropped = feature.encoding == Encoding::DropFirst ? 1 : 0;
      if (is_known && static_cast<int64_t>(value) >= dropped) row[static_cast<int64_t>(value) - dropped] = 1;
  }
}

// For each row, the position of each of its categories, or kUnknownCategory.
Array checked_codes(const Columns& columns, const TableCells& cells, const std::vector<Feature>& features,
                    const Notes& notes) {
  constexpr size_t kMostCompared = 1000;
  struct Findings {
    std::unordered_map<std::string, int32_t> codes;
    int64_t gaps = 0, unknown = 0;
    std::string first_unknown;
  };
  std::vector<Findings> found(columns.size());
  for (size_t i = 0; i < features.size(); ++i) {
    for (int32_t code = 0; const std::string& name : features[i].categories) found[i].codes[name] = code++;
  }
  data::Spool codes;
  cells.for_each([&](int64_t row, size_t column, double number) {
    Findings& own = found[column];
    if (own.codes.empty()) {
      if (std::isnan(number) && !is_missing_number(cells.word(row, column))) cells.refuse_word(row, column, "");
      own.gaps += std::isnan(number) ? 1 : 0;
      return;
    }
    const std::string name = cells.category(row, column, number);
    auto code = own.codes.find(name);
    // Another letter case is the same category, unless training told the two apart.
    if (code == own.codes.end() && own.codes.size() <= kMostCompared) {
      const auto is_alike = [&](const auto& known) { return data::same_word(known.first, name); };
      if (std::ranges::count_if(own.codes, is_alike) == 1) code = std::ranges::find_if(own.codes, is_alike);
    }
    codes.add(code == own.codes.end() ? kUnknownCategory : code->second);
    if (code != own.codes.end()) return;
    if (!name.empty() && own.unknown == 0)
      own.first_unknown = fmt::format("{:?} in {}", name.substr(0, 40), columns[column]->place_of(row));
    ++(name.empty() ? own.gaps : own.unknown);
  });
  for (size_t i = 0; i < columns.size(); ++i) {
    const Feature& feature = features[i];
    const std::string stand_in = feature.categories.empty()
                                     ? fmt::format("the training data's mean, {:g}", feature.fill)
                                 : feature.encoding == Encoding::Ordinal ? "the commonest category's code"
                                                                         : "zeros";
    if (const int64_t count = found[i].gaps; count > 0)
      note(notes,
           fmt::format("{}: {} missing cell{} {}", columns[i]->place, count, count == 1 ? " gets" : "s get", stand_in));
    if (const int64_t count = found[i].unknown; count > 0) {
      note(notes, fmt::format("warning: {}: {} cell{} a category that training never saw, such as {}, and get{} {}",
                              columns[i]->place, count, count == 1 ? " has" : "s have", found[i].first_unknown,
                              count == 1 ? "s" : "", stand_in));
    }
  }
  return codes.size() > 0 ? codes.finish() : Array();
}

}  // namespace

bool is_identifier_name(std::string_view name) {
  return data::same_word(name, "id") || name == "idx" || name.ends_with("_id") || name.ends_with("Id") ||
         name.ends_with("ID");
}

int64_t width_of(std::span<const Feature> features) {
  int64_t width = 0;
  for (const Feature& feature : features) {
    width += feature.encoding == Encoding::OneHot          ? std::ssize(feature.categories)
             : feature.encoding == Encoding::DropFirst     ? std::ssize(feature.categories) - 1
             : feature.encoding == Encoding::NumberAndFlag ? 2
                                                           : 1;
  }
  return width;
}

Encodings choose_encodings(const Columns& columns, const DatasetOptions& options,
                           const std::function<bool(int64_t)>& fits) {
  const std::vector<Survey> surveys = surveys_of(columns, options);
  const bool has_identifier = std::ranges::any_of(surveys, &Survey::is_identifier);
  std::vector<int64_t> widths;
  std::vector<std::string> offers;
  for (const bool flags_gaps : {false, true}) {
    for (const Style& style : kStyles) {
      if (has_identifier && style.several == Encoding::Ordinal) continue;  // its codes would mean nothing
      for (const bool gap_is_category : {true, false}) {
        std::vector<Feature> features;
        features.reserve(surveys.size());
        for (const Survey& survey : surveys)
          features.push_back(feature_for(survey, style, gap_is_category, flags_gaps));
        const int64_t width = width_of(features);
        if (width > 0 && fits(width)) return {std::move(features)};
        if (flags_gaps || !gap_is_category || std::ranges::count(widths, width) > 0) continue;
        widths.push_back(width);
        offers.push_back(fmt::format("{} {}", width, style.description));
      }
    }
  }
  const std::string on_widths =
      std::ranges::none_of(surveys, &Survey::is_category)
          ? ""
          : fmt::format(", or export the model for a width that their categories give: {}", fmt::join(offers, ", "));
  return {.advice = on_widths + advice_on_columns(columns, surveys)};
}

data::Dense encode(const Columns& columns, const std::vector<Feature>& features, DType dtype, const Notes& notes) {
  const auto is_plain = [](const Feature& feature) { return feature.encoding == Encoding::Number; };
  const auto is_whole = [](const data::Column* column) {
    return column->is_in_table && column->as<data::Dense>() != nullptr;
  };
  if (std::ranges::all_of(features, is_plain) && std::ranges::all_of(columns, is_whole))
    return data::side_by_side(columns, dtype);

  const TableCells cells(columns);
  const Array codes = checked_codes(columns, cells, features, notes);
  const auto coded =
      std::ranges::count_if(features, [](const Feature& feature) { return !feature.categories.empty(); });
  data::Dense matrix{{dtype == DType::Float32 ? dtype : DType::Float64, {cells.numbers().rows(), width_of(features)}}};
  matrix.decode = [numbers = cells.numbers(), shared = std::make_shared<const std::vector<Feature>>(features), codes,
                   coded, type = matrix.type](int64_t first, int64_t count, std::byte* bytes) {
    std::vector<double> values(count * shared->size());
    numbers.read(first, count, reinterpret_cast<std::byte*>(values.data()));
    std::vector<int32_t> positions(count * coded);
    if (coded > 0)
      data::copy_bytes(codes, first * coded * sizeof(int32_t), count * coded * sizeof(int32_t), positions.data());
    std::vector<double> rows(count * type.shape[1]);
    double* next = rows.data();
    for (size_t i = 0, code = 0; i < values.size(); ++i) {
      const Feature& feature = (*shared)[i % shared->size()];
      if (!feature.categories.empty()) {
        const int32_t position = positions[code++];
        values[i] = position == kUnknownCategory ? NAN : static_cast<double>(position);
      }
      write_feature(feature, values[i], next);
      next += width_of({&feature, 1});
    }
    if (type.dtype == DType::Float32) {
      std::ranges::copy(rows, reinterpret_cast<float*>(bytes));
    } else {
      std::ranges::copy(rows, reinterpret_cast<double*>(bytes));
    }
  };
  return matrix;
}

}  // namespace burnish::feed
