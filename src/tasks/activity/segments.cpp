#include "tasks/activity/segments.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "data/settings.h"
#include "data/text.h"

namespace burnish::tasks {
namespace {

std::vector<Segment> segments_of_label(std::string_view label, const std::string& place) {
  const auto is_any = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, std::bind_front(data::same_word, label));
  };
  const std::optional<double> number = data::parse_number(label);
  if (number == 1 || is_any({"yes", "speech", "voice", "positive"})) return {{0, INFINITY}};
  if (number == 0 || is_any({"no", "noise", "silence", "music", "background", "negative", "other", "nonspeech",
                             "non-speech", "non_speech", "no_speech"}))
    return {};
  reject("{}: the label {:?} does not say whether the recording is active; call it speech or noise, or 1 or 0", place,
         label);
}

std::vector<Segment> segments_in_json(std::string_view text, const std::string& place) {
  std::vector<Segment> segments;
  for (const data::Setting& item : data::Setting::parse(text, place).list()) {
    if (item.is_list() && item.list().size() == 2) {
      segments.push_back({item.list()[0].number(), item.list()[1].number()});
    } else {
      segments.push_back({item["start"].number(), item["end"].number()});
    }
  }
  return segments;
}

// A cell as a table would hold it: a label, or a JSON list.
data::RowText cells_of(const data::Column& column) {
  if (const auto* lists = column.as<data::Ragged>())
    return [items = lists->items](int64_t row) { return fmt::format("[{}]", fmt::join(items(row), ",")); };
  const auto* numbers = column.as<data::Dense>();
  if (numbers == nullptr) return column.texts();
  return [stored = *numbers](int64_t row) {
    const Array values = Array::uninitialized({stored.type.dtype, {stored.type.size() / stored.rows()}});
    stored.read(row, 1, values.data());
    if (values.size() == 1) return fmt::to_string(values.get<double>(0));
    std::vector<std::string> pairs;
    for (int64_t i = 0; i < values.size(); i += 2)
      pairs.push_back(fmt::format("{}", values.rows(i, std::min<int64_t>(2, values.size() - i)).to_vector<double>()));
    return fmt::format("[{}]", fmt::join(pairs, ","));
  };
}

}  // namespace

std::function<std::vector<Segment>(int64_t)> read_segments(const data::Column& column,
                                                           const feed::Recordings& recordings) {
  auto segments_at = [column, cell_at = cells_of(column)](int64_t row) {
    const std::string cell(data::trimmed(cell_at(row)));
    const std::string place = fmt::format("{}, {}", column.place, column.place_of(row));
    return cell.starts_with('[') ? segments_in_json(cell, place) : segments_of_label(cell, place);
  };
  for (int64_t row = 0; row < column.rows(); ++row) {
    const double seconds = static_cast<double>(recordings.length(row)) / static_cast<double>(recordings.rate());
    for (const auto [start, end] : segments_at(row)) {
      if (start >= 0 && start < end && start < seconds && (end < seconds + 1 || end == INFINITY)) continue;
      reject("{}: {} has a segment from {} to {}, in a recording of {:.2f} s; give its start and its end in seconds",
             column.place, column.place_of(row), start, end, seconds);
    }
  }
  return segments_at;
}

}  // namespace burnish::tasks
