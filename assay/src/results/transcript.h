#pragma once

#include <string>
#include <string_view>

#include "results/kernel_trace.h"
#include "results/results.h"

namespace assay {

/// What a case printed. Only the head and the tail are kept, but kernel lines are followed throughout.
class Transcript {
 public:
  static constexpr size_t kept_at_each_end = size_t{64} * 1024;

  void add_line(std::string_view line);
  void add_text(std::string_view text);

  /// Gives the case its output and kernels and, if its status is a failure, a message and the kernel to blame.
  /// `reason` is what is known apart from the output, such as "killed by SIGSEGV".
  void move_into(Case& test, std::string_view reason = {});

 private:
  void drop_all_but_tail();

  std::string head_;
  std::string tail_;
  size_t dropped_ = 0;
  KernelTrace trace_;
};

}  // namespace assay
