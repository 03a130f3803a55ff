#pragma once

#include <cstddef>
#include <cstdio>
#include <string>
#include <string_view>

#include "results/results.h"

namespace assay {

/// The one way for a user's text to reach a terminal: control characters are spelled out.
void print_line(std::FILE* out, std::string_view text);

/// Failures by cause, flaky cases, and last of all the line "N passed, N failed, N skipped".
void print_summary(const Report& report, std::FILE* out);

/// Tells standard error of each failure as it happens, and keeps a count there if that is a terminal.
class ProgressPrinter {
 public:
  explicit ProgressPrinter(size_t total);
  ~ProgressPrinter();
  ProgressPrinter(const ProgressPrinter&) = delete;
  ProgressPrinter& operator=(const ProgressPrinter&) = delete;

  void case_finished(const std::string& target, const Case& test);

 private:
  void erase_count() const;

  size_t total_;
  size_t finished_ = 0;
  size_t failed_ = 0;
  bool terminal_;
};

}  // namespace assay
