#pragma once

#include "data/table.h"

namespace burnish::data {

/// True for Parquet, and for Arrow's own files and streams.
bool is_arrow(const Array& bytes);

std::vector<Column> read_arrow(const Array& bytes, const std::string& path);

/// The Parquet or Arrow files that make up a data set, in order: those in a folder that holds no other data, or several
/// that are joined by commas. Empty for any other path.
std::vector<std::string> arrow_shards_in(const std::string& path);

/// Their rows, one file after another. If their names say which split each is of, those become `table`'s splits, and
/// there are no columns.
void read_arrow_shards(const std::vector<std::string>& shards, Table& table);

}  // namespace burnish::data
