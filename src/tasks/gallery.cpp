#include "tasks/gallery.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "data/image/folder.h"
#include "data/image/resize.h"
#include "data/tokenizer/unicode.h"

namespace burnish::tasks {
namespace {

constexpr int64_t kMostNumbers = 32;

// A long text that is split gives several samples, so that a sample's number is not its row's.
bool has_row_for_each_sample(const data::Column& column, const feed::Loader& loader) {
  const auto* numbers = column.as<data::Dense>();
  return column.as<data::Unreadable>() == nullptr && (numbers == nullptr || numbers->type.rank() > 0) &&
         column.rows() == loader.size();
}

std::string title_for(const feed::Loader& loader, int64_t sample) {
  if (loader.file_of) {
    const std::filesystem::path file = loader.file_of(sample);
    return file.is_absolute() ? file.filename() : file;  // the page is passed on
  }
  const std::vector<data::Column>& columns = loader.table.columns;
  return !columns.empty() && has_row_for_each_sample(columns[0], loader)
             ? columns[0].place_of(sample)
             : fmt::format("sample {} (samples count from 0)", sample);
}

Array numbers_in_row(const data::Dense& numbers, int64_t row) {
  Type type = numbers.type;
  type.shape[0] = 1;
  const Array values = Array::uninitialized(type);
  numbers.read(row, 1, values.data());
  return values;
}

// Nothing says how such an array was normalised, so its least number is black and its greatest is white.
std::optional<data::Picture> picture_of_numbers(const data::Dense& numbers, int64_t row) {
  constexpr int64_t kLeastSide = 8;
  if (numbers.type.rank() < 3 || numbers.type.size() == 0 || is_complex(numbers.type.dtype)) return std::nullopt;
  const Array values = numbers_in_row(numbers, row);
  const std::vector<double> levels = values.to_vector<double>();
  const auto [least, greatest] = std::ranges::minmax(levels);
  if (!std::ranges::all_of(levels, [](double level) { return std::isfinite(level); })) return std::nullopt;
  const Array bytes = Array::zeros({DType::UInt8, values.shape()});
  for (int64_t i = 0; greatest > least && i < bytes.size(); ++i)
    bytes.set(i, std::round(255 * (levels[i] - least) / (greatest - least)));
  const std::optional<data::Images> images = data::images_in_array(data::Dense::of(bytes));
  if (!images) return std::nullopt;
  data::Picture picture = images->at(0);
  return std::min(picture.height, picture.width) < kLeastSide ? std::nullopt : std::optional(std::move(picture));
}

std::optional<data::Picture> picture_in_row(const data::Column& column, const data::Table& table, int64_t row) {
  if (const auto* images = column.as<data::Images>()) return images->at(row);
  if (const auto* numbers = column.as<data::Dense>()) return picture_of_numbers(*numbers, row);
  const std::optional<data::Images> named = data::images_named_in(column, table.source);
  return named ? std::optional(named->at(row)) : std::nullopt;
}

// Empty for what cannot be shown as text.
std::string text_in_row(const data::Column& column, int64_t row) {
  if (const auto* text = column.as<data::Text>()) return text->at(row);
  if (const auto* lists = column.as<data::Ragged>()) return fmt::to_string(fmt::join(lists->items(row), " "));
  const auto* numbers = column.as<data::Dense>();
  if (numbers == nullptr || is_complex(numbers->type.dtype) || numbers->type.size() > kMostNumbers * numbers->rows())
    return {};
  if (numbers->cells.text && numbers->type.rank() == 1) return numbers->cells.text(row);
  return fmt::format("{:.6g}", fmt::join(numbers_in_row(*numbers, row).to_vector<double>(), ", "));
}

}  // namespace

Exhibit::Exhibit(const feed::Loader& loader, int64_t sample) : sample_(sample), title_(title_for(loader, sample)) {}

Exhibit& Exhibit::add(std::string caption, std::string_view text) {
  constexpr size_t kMostBytes = 1000;
  const std::string_view start = text.substr(0, kMostBytes);
  texts_.push_back({std::move(caption), start.size() == text.size()
                                            ? std::string(text)
                                            : std::string(start.substr(0, data::valid_utf8_length(start))) + "…"});
  return *this;
}

Exhibit& Exhibit::add(std::string caption, const data::Picture& picture) {
  figures_.push_back({std::move(caption), data::encode_png(data::shrunk(picture, kLongestSide))});
  return *this;
}

Exhibit& Exhibit::add_inputs(const feed::Loader& loader, std::string_view except) {
  constexpr size_t kMostTexts = 16;
  for (const data::Column& column : loader.table.columns) {
    if (column.name == except || !has_row_for_each_sample(column, loader)) continue;
    if (const std::optional<data::Picture> picture = picture_in_row(column, loader.table, sample_)) {
      add(column.name == "images" ? "input" : column.name, *picture);
    } else if (texts_.size() < kMostTexts) {
      const std::string text = text_in_row(column, sample_);
      if (!text.empty() && text != title_ && !(loader.file_of && text.starts_with('/'))) add(column.name, text);
    }
  }
  return *this;
}

Exhibit& Exhibit::add_truth(const feed::Loader& loader, const Recipe& recipe, const std::vector<std::string>& classes) {
  for (const std::string& name : recipe.targets) {
    const data::Column* column = loader.table.find(name);
    if (column == nullptr || !has_row_for_each_sample(*column, loader)) continue;
    std::erase_if(texts_, [&](const Text& text) { return text.caption == name; });
    const int64_t position = loader.class_of && recipe.targets.size() == 1 ? loader.class_of(sample_) : -1;
    const std::string text =
        position >= 0 && position < std::ssize(classes) ? classes[position] : text_in_row(*column, sample_);
    if (!text.empty()) add(name, text);
  }
  if (!texts_.empty() || !recipe.inputs.text || !recipe.inputs.text->tokenizer) return *this;
  feed::Batch batch;
  loader.collate(std::vector{sample_}, {}, batch);
  if (!batch.tokens.ids || !batch.tokens.real) return *this;
  data::TokenIds ids;
  for (int64_t i = 0; i < batch.tokens.ids.size(); ++i) {
    if (batch.tokens.real.get<double>(i) > 0) ids.push_back(static_cast<int32_t>(batch.tokens.ids.get<int64_t>(i)));
  }
  return add("text", recipe.inputs.text->tokenizer->decode(ids));
}

Exhibit& Exhibit::add_answer(const Answer::Fields& answer) {
  for (const auto& [name, field] : answer) {
    const auto* list = std::get_if<Answer::List>(&field.value);
    if (list != nullptr && std::ssize(*list) > kMostNumbers && !std::holds_alternative<std::string>((*list)[0].value))
      continue;
    const auto* text = std::get_if<std::string>(&field.value);
    const auto* single = std::get_if<float>(&field.value);
    add("predicted " + name, text != nullptr     ? *text
                             : single != nullptr ? fmt::format("{:.4g}", *single)
                                                 : field.json());
  }
  return *this;
}

void Gallery::offer(int64_t sample, double badness, const std::function<Exhibit()>& show) {
  if (std::isnan(badness)) badness = INFINITY;
  const auto place = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return badness > entry.badness || (badness == entry.badness && sample < entry.exhibit.sample());
  });
  if (place == entries_.end() && entries_.size() == kSize) return;
  entries_.insert(place, {badness, show()});
  if (entries_.size() > kSize) entries_.pop_back();
}

}  // namespace burnish::tasks
