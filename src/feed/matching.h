#pragma once

#include "feed/dense_feed.h"
#include "feed/input_recipe.h"
#include "feed/text_columns.h"
#include "model/notes.h"
#include "onnx/model_file.h"

// Which of a data set's columns goes where.
namespace burnish::feed {

struct Targets {
  Columns columns;

  /// False for a column that is taken only because no input takes it.
  bool are_named = true;
};

/// What to predict: the columns that `names` lists, joined by commas; else the `recorded` ones, if the table has them;
/// else those named after the model's outputs; else one with a usual name; else the only one that is no input.
Targets find_targets(const importer::ModelFile& file, const data::Table& table, const std::string& names,
                     const std::vector<std::string>& recorded, const InputRecipe& recipe, bool reads_text);

/// The column for one input, which may be made of a table's columns. Rejects data that has none.
data::Column column_for(const importer::Port& port, const importer::ModelFile& file, const data::Table& table,
                        const Columns& targets, InputRecipe& recipe, const Notes& notes);

/// A column as the port takes it. Rejects a wrong shape; the axis `free_axis`, unless negative, may have any length.
DenseFeed feed_for(const importer::Port& port, const data::Column& column, int64_t free_axis);

}  // namespace burnish::feed
