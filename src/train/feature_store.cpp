#include "train/feature_store.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "core/errors.h"
#include "train/pieces.h"

namespace burnish::train {

FeatureStore::FeatureStore(const Backbone& backbone)
    : types_(backbone.feature_types()),
      row_bytes_(bytes_per_row(backbone)),
      file_(std::tmpfile(), std::fclose),
      rooms_(types_.size()) {}

size_t FeatureStore::bytes_per_row(const Backbone& backbone) {
  size_t bytes = 0;
  for (const Type& type : backbone.feature_types()) bytes += type.bytes();
  return bytes;
}

template <class Transfer>
bool FeatureStore::transfer(std::span<const int64_t> rows, const Arrays& batch, Transfer call) const {
  for (size_t i = 0; i < rows.size(); ++i) {
    size_t offset = rows[i] * row_bytes_;
    for (size_t k = 0; k < batch.size(); ++k) {
      const size_t bytes = types_[k].bytes();
      const ssize_t moved = call(fileno(file_.get()), batch[k].data() + i * bytes, bytes, static_cast<off_t>(offset));
      if (std::cmp_not_equal(moved, bytes)) return false;
      offset += bytes;
    }
  }
  return true;
}

std::unique_ptr<FeatureStore> FeatureStore::compute(const Backbone& backbone, Inputs& inputs,
                                                    std::vector<int64_t> rows) {
  constexpr int64_t kBatch = 32;
  std::unique_ptr<FeatureStore> store(new FeatureStore(backbone));
  const runtime::Function features = backbone.features();
  std::ranges::sort(rows);
  Arrays batch;
  Arrays results;
  bool is_written = store->file_ != nullptr;
  for_each_piece(rows, inputs.piece_for(kBatch), [&](std::span<const int64_t> piece) {
    if (!is_written) return;
    inputs.gather(piece, batch);
    inputs.expect(piece_after(piece, rows));
    features.run(batch, results);
    is_written = store->transfer(piece, results, pwrite);
  });
  return is_written ? std::move(store) : nullptr;
}

void FeatureStore::gather(std::span<const int64_t> rows, Arrays& batch) {
  batch.resize(types_.size());
  for (size_t k = 0; k < types_.size(); ++k) {
    Type type = types_[k];
    type.shape[0] = std::ssize(rows);
    batch[k] = rooms_[k].take(type);
  }
  if (!transfer(rows, batch, pread)) fail("the temporary file of features cannot be read back");
}

}  // namespace burnish::train
