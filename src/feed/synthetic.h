#pragma once

#include "data/table.h"
#include "model/notes.h"
#include "onnx/model_file.h"

// Seeded random data, for timing or checking a model that comes with none.
namespace burnish::feed {

Array normal_numbers(const Type& type);
Array whole_numbers_below(int64_t limit, const Type& type);

/// A column of the declared shape for each input.
data::Table synthetic_inputs(const importer::ModelFile& file, int64_t rows, const Notes& notes);

}  // namespace burnish::feed
