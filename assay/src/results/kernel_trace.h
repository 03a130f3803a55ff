#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "results/results.h"

namespace assay {

/// Follows the verbose lines of burnish and of every oneDNN version.
class KernelTrace {
 public:
  void read_line(std::string_view line);

  bool has_running_kernel() const { return !running_.empty(); }

  /// Names the kernel that the trace ends in or after, if it holds any.
  void name_kernel(Diagnosis& diagnosis) const;

  std::vector<KernelUse> take_table() { return std::move(table_); }

 private:
  struct Line {
    std::string_view name;
    std::string_view implementation;
    std::string_view problem;
  };

  void read_burnish(std::string_view fields);
  void read_onednn(std::string_view fields);
  void finish(const Line& line, std::optional<double> milliseconds);
  static KernelUse use_of(const Line& line);

  std::vector<KernelUse> table_;
  std::unordered_map<size_t, size_t> row_of_hash_;
  std::vector<KernelUse> running_;  // several, where threads launch kernels side by side
  std::optional<size_t> last_finished_;
  std::optional<KernelUse> created_since_;
};

}  // namespace assay
