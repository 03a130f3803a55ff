#include "train/feature_store.h"

#include <algorithm>
#include <utility>

#include "core/errors.h"
#include "data/spool.h"
#include "train/pieces.h"

namespace burnish::train {
namespace {

// The features only save time, so a full disk is no reason to stop.
bool has_room_to(const std::function<void()>& write) {
  try {
    write();
    return true;
  } catch (const Error&) {
    return false;
  }
}

data::Feed feed_of(data::Spool& spool, Type type, int64_t rows) {
  type.shape[0] = rows;
  return {data::Column::of("features", "the backbone's features", Array(type, spool.finish().storage())), type};
}

}  // namespace

size_t FeatureStore::bytes_per_row(const Backbone& backbone) {
  size_t bytes = 0;
  for (const Type& type : backbone.feature_types()) bytes += type.bytes();
  return bytes;
}

std::unique_ptr<FeatureStore> FeatureStore::compute(const Backbone& backbone, Inputs& inputs,
                                                    std::vector<int64_t> rows) {
  constexpr int64_t kBatch = 32;
  const Types& types = backbone.feature_types();
  const runtime::Function features = backbone.features();
  std::ranges::sort(rows);
  std::vector<data::Spool> spools(types.size());
  Arrays batch;
  Arrays results;
  const auto write_results = [&] {
    for (size_t i = 0; i < spools.size(); ++i) spools[i].write(results[i].data(), results[i].bytes());
  };
  bool has_room = true;
  for_each_piece(rows, inputs.piece_for(kBatch), [&](std::span<const int64_t> piece) {
    if (!has_room) return;
    inputs.gather(piece, batch);
    inputs.expect(piece_after(piece, rows));
    features.run(batch, results);
    has_room = has_room_to(write_results);
  });

  auto store = std::make_unique<FeatureStore>();
  const auto finish = [&] {
    for (size_t i = 0; i < spools.size(); ++i)
      store->features_.push_back(feed_of(spools[i], types[i], std::ssize(rows)));
  };
  if (!has_room || !has_room_to(finish)) return nullptr;
  store->rows_ = std::move(rows);
  return store;
}

void FeatureStore::gather(std::span<const int64_t> rows, Arrays& batch) {
  positions_.clear();
  for (const int64_t row : rows) positions_.push_back(std::ranges::lower_bound(rows_, row) - rows_.begin());
  batch.clear();
  for (data::Feed& feature : features_) batch.push_back(feature.gather(positions_));
}

}  // namespace burnish::train
