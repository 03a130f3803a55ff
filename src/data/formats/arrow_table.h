#pragma once

#include "data/formats/arrow_column.h"

namespace burnish::data {

/// Copies Arrow's streams of rows into one table, so that none of Arrow's memory is needed afterwards.
class ArrowTable {
 public:
  /// `source` names the whole in messages.
  explicit ArrowTable(std::string source) : source_(std::move(source)), sheet_({}) {}

  /// Reads the stream to its end, and releases it. Each must have the first one's columns.
  void append(ArrowArrayStream& stream, const std::string& place);

  std::vector<Column> finish();

 private:
  void add_columns(const ArrowSchema& schema);
  void add_row(const ArrowCell& row);

  std::string source_;
  std::string layout_;  // the first stream's names, kinds and classes
  std::vector<int64_t> fields_;
  std::vector<ArrowColumn> columns_;
  Sheet sheet_;
  Spool texts_, bulk_;
  int64_t rows_ = 0;
};

}  // namespace burnish::data
