#pragma once

#include "burnish/detail/front_ends.h"

namespace burnish::cli {

/// True if the path ends in .csv, in any letter case.
bool names_csv(const std::string& path);

/// A CSV file that appears whole at `commit`, or not at all.
class CsvFile {
 public:
  explicit CsvFile(const std::string& path) : file_(path) {}

  /// One that a spreadsheet would take for a formula gets an apostrophe before it.
  void add_text(std::string text);

  void add_number(std::string_view digits);
  void end_row();
  void commit();

 private:
  detail::OutputFile file_;
  std::string pending_;
};

}  // namespace burnish::cli
