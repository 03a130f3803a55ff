#pragma once

#include "data/column.h"

namespace burnish::data {

/// IDX is the format of MNIST: one array to a file.
bool is_idx(const Array& bytes);

/// An array of one axis is named "labels", and any other "images". With `with_partner`, a file of images also brings
/// the labels that lie beside it under the matching name.
std::vector<Column> read_idx(const Array& bytes, const std::string& path, bool with_partner);

}  // namespace burnish::data
