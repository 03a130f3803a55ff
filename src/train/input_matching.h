#pragma once

#include "burnish/training.h"
#include "data/image/image_feed.h"
#include "train/network.h"

// Which of a data set's arrays goes where.
namespace burnish::train {

inline void note(const Notes& notes, const std::string& text) {
  if (notes) notes(text);
}

/// "float32[batch,3,224,224]".
std::string declared_type(const importer::Port& port);

/// "'x', 'mask'".
std::string names_of(const std::vector<importer::Port>& ports);

/// With `any_rows`, the first axis may have any length.
bool fits(const importer::Port& port, const Shape& shape, bool any_rows);

/// The array for one input. Rejects data that has none. `target` may be null.
data::Column column_for(const importer::Port& port, const importer::ModelFile& file, const data::Table& table,
                        const data::Column* target, const Notes& notes);

/// A column as the port takes it. Rejects a wrong shape; with `any_rows`, the first axis may have any length.
data::Feed feed_for(const importer::Port& port, const data::Column& column, bool any_rows);

/// The same for a column of pictures.
data::ImageFeed image_feed_for(const importer::Port& port, const data::Column& column, const DatasetOptions& options,
                               int threads, const Notes& notes);

/// The array to predict: the one named, else one with a usual name, else the only one that is not an input.
/// Null if no name is given and none of these exists.
const data::Column* find_target(const importer::ModelFile& file, const data::Table& table, const std::string& name);

}  // namespace burnish::train
