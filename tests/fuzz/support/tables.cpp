#include "fuzz/support/tables.h"

#include <ranges>

#include "data/cells.h"
#include "data/feed.h"
#include "data/image/image_feed.h"
#include "data/text_columns.h"
#include "fuzz/support/files.h"

namespace burnish::fuzz {
namespace {

constexpr int64_t kLargestUsed = 4096;
constexpr size_t kMostUsed = 8;

void use_column(const data::Column& column) {
  const std::vector<int64_t> ends{column.rows() - 1, 0};
  if (column.cell) column.cell(ends[0]);
  if (!column.words.empty()) is_accepted([&] { data::labels_from_words(column, column.words).array(); });
  if (!column.unreadable.empty()) return;
  column.array();
  if (column.type.rank() == 0) return;
  for (const DType dtype : {DType::Float32, DType::Int32}) {
    is_accepted([&] { data::Feed(column, {dtype, column.type.shape}).gather(ends); });
  }
  if (const auto pictures = data::as_pictures(column)) pictures->picture(ends[0]);
}

}  // namespace

void use_columns(const data::Table& table) {
  table.contents();
  std::vector<const data::Column*> features;
  for (const data::Column& column : table.columns | std::views::take(kMostUsed)) {
    if (column.rows() == 0 || column.type.size() > kLargestUsed) continue;
    is_accepted([&] { use_column(column); });
    if (column.is_from_text && column.unreadable.empty()) features.push_back(&column);
  }
  if (!features.empty()) is_accepted([&] { data::side_by_side(features, DType::Float32, table.source).array(); });
  data::find_text_columns(table, nullptr, false);
}

}  // namespace burnish::fuzz
