#include "train/frozen_features.h"

#include <algorithm>
#include <deque>

#include "core/errors.h"
#include "data/spool.h"
#include "feed/dense_feed.h"
#include "feed/queue.h"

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

Type row_type_of(const Array& array, int64_t samples) {
  Type type = array.type();
  if (type.rank() == 0 || type.shape[0] != samples) return {};
  type.shape[0] = 1;
  return type;
}

}  // namespace

std::optional<feed::Loader> with_frozen_features(const feed::Loader& loader, std::vector<int64_t> samples,
                                                 const Backbone& backbone) {
  constexpr int64_t kBatch = 32;
  const runtime::Function features = backbone.features();
  std::ranges::sort(samples);
  if (loader.length_of) std::ranges::stable_sort(samples, {}, loader.length_of);  // which spares most padding
  const std::vector<std::vector<int64_t>> batches = loader.batches_of(samples, kBatch);
  std::vector<int64_t> positions(loader.size());  // of each sample in the spools
  std::deque<data::Spool> spools(backbone.feature_types().size() + loader.target_names.size());
  Types types;
  feed::BatchQueue queue(loader);
  Arrays arrays;
  for (int64_t i = 0, stored = 0; i < std::ssize(batches); ++i) {
    const feed::Batch& batch = queue.get(batches[i]);
    if (i + 1 < std::ssize(batches)) queue.expect(batches[i + 1]);
    arrays.resize(backbone.feature_types().size());
    features.run(batch.inputs, arrays);
    arrays.insert(arrays.end(), batch.targets.begin(), batch.targets.end());
    for (size_t k = 0; k < arrays.size(); ++k) {
      const Type type = row_type_of(arrays[k], std::ssize(batches[i]));
      if (i == 0) types.push_back(type);
      if (type.rank() == 0 || type != types[k] ||
          !has_room_to([&] { spools[k].write(arrays[k].data(), arrays[k].bytes()); }))
        return std::nullopt;
    }
    for (const int64_t sample : batches[i]) positions[sample] = stored++;
  }

  std::vector<feed::DenseFeed> feeds;
  const auto finish = [&] {
    for (Type& type : types) {
      type.shape[0] = std::ssize(samples);
      feeds.emplace_back(data::Dense{type, spools[feeds.size()].finish().storage()}, type);
    }
  };
  if (!has_room_to(finish)) return std::nullopt;
  const auto collate = [feeds, positions = std::move(positions)](feed::Batch& batch, const auto&) {
    std::vector<int64_t> rows;
    rows.reserve(batch.samples.size());
    for (const int64_t sample : batch.samples) rows.push_back(positions[sample]);
    for (size_t k = 0; k < feeds.size(); ++k)
      (k < batch.inputs.size() ? batch.inputs[k] : batch.targets.emplace_back()) = feeds[k].gather(rows, batch.scratch);
  };
  return feed::Loader{.table = loader.table,
                      .input_count = backbone.feature_types().size(),
                      .target_names = loader.target_names,
                      .collators = {collate},
                      .numbers = loader.numbers,
                      .most_samples = loader.most_samples,
                      .file_of = loader.file_of,
                      .context = loader.context,
                      .samples = loader.samples};
}

}  // namespace burnish::train
