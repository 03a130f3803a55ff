#include "fuzz/support/tables.h"

#include <ranges>

#include "data/formats/cells.h"
#include "data/image/folder.h"
#include "data/image/picture.h"
#include "feed/dense_feed.h"
#include "feed/text_columns.h"
#include "fuzz/support/files.h"
#include "tasks/supervised/labels.h"

namespace burnish::fuzz {
namespace {

constexpr int64_t kLargestUsed = 4096;
constexpr size_t kMostUsed = 8;

void use_column(const data::Column& column) {
  const std::vector<int64_t> ends{column.rows() - 1, 0};
  is_accepted([&] { tasks::LabelSet::in(column); });
  if (const auto* lists = column.as<data::Ragged>()) lists->items(ends[0]);
  const auto* numbers = column.as<data::Dense>();
  if (numbers == nullptr) return;
  numbers->array();
  if (numbers->type.rank() == 0) return;
  feed::Scratch scratch;
  for (const DType dtype : {DType::Float32, DType::Int32}) {
    is_accepted(
        [&] { feed::DenseFeed::checked(column, *numbers, {dtype, numbers->type.shape}).gather(ends, scratch); });
  }
  if (const auto images = data::images_in_array(*numbers)) images->at(ends[0]);
}

}  // namespace

void use_columns(const data::Table& table) {
  table.contents();
  std::vector<const data::Column*> features;
  for (const data::Column& column : table.columns | std::views::take(kMostUsed)) {
    const auto* numbers = column.as<data::Dense>();
    if (column.as<data::Unreadable>() != nullptr || column.rows() == 0 ||
        (numbers != nullptr && numbers->type.size() > kLargestUsed))
      continue;
    is_accepted([&] { use_column(column); });
    if (column.is_from_text_file() && numbers != nullptr && numbers->type.rank() == 1) features.push_back(&column);
  }
  if (!features.empty()) is_accepted([&] { data::side_by_side(features, DType::Float32).array(); });
  feed::find_text_columns(table, {});
}

}  // namespace burnish::fuzz
