#pragma once

#include <string>
#include <vector>

#include "burnish/training.h"

// How numbers and results are put, for people and for programs. The front ends share these with the library.
namespace burnish::detail {

using Rows = std::vector<std::vector<std::string>>;

/// Joined by commas, with "..." for those past the `most`.
BURNISH_API std::string first_few(const std::vector<std::string>& names, size_t most);

BURNISH_API std::string count_text(int64_t count);                           // 1,234,567
BURNISH_API std::string count_text(int64_t count, std::string_view noun);    // 1 step, 2 steps
BURNISH_API std::string bytes_text(size_t bytes);                            // 12.3 MB
BURNISH_API std::string duration_text(double seconds);                       // 1m05s
BURNISH_API std::string type_text(DType dtype, const Shape& shape);          // float32[2,3]
BURNISH_API std::string percent_text(double share);                          // 88.50%
BURNISH_API std::string loss_text(double loss);                              // 0.3120
BURNISH_API std::string metric_text(const std::string& name, double value);  // 88.50% for the accuracy, else 0.3120

/// The names of a score's metrics, the main one first.
BURNISH_API std::vector<std::string> metric_names(const Score& score);

BURNISH_API std::string score_text(const Score& score);     // loss 0.3120, accuracy 88.50%, macro_f1 0.8712
BURNISH_API std::string baseline_text(const Score& score);  // the commonest class scores accuracy 12.00%; may be empty

/// The classes with the lowest F1, as a table whose first row is its header.
BURNISH_API Rows hardest_classes(const Score& score, size_t most);

/// On one line. With `in_full`, the baseline and the classes too.
BURNISH_API std::string to_json(const Score& score, bool in_full);

/// With control characters and bad UTF-8 written as escapes, so that a terminal shows them and does not obey them.
/// Line ends stay.
BURNISH_API std::string printable(std::string_view text);

/// One entry for each kernel and implementation, the slowest first.
BURNISH_API std::vector<KernelTime> merged_over_nodes(const std::vector<KernelTime>& kernels);

}  // namespace burnish::detail
