#pragma once

#include <string>
#include <vector>

#include "burnish/tensor.h"
#include "burnish/training.h"

// How numbers and results are put for people.
namespace burnish::cli {

using Rows = std::vector<std::vector<std::string>>;

/// To standard error.
void print_note(const std::string& text);

/// Prints aligned columns, each line indented. A column is right-aligned if its letter in `alignments` is 'r'.
void print_table(const Rows& rows, std::string_view alignments);

/// Lists the arrays that were written to a file.
void print_written(const std::string& path, const TensorMap& arrays);

/// Joined by commas, with "..." for those past the `most`.
std::string first_few(const std::vector<std::string>& names, size_t most);

std::string count_text(int64_t count);                         // 1,234,567
std::string count_text(int64_t count, std::string_view noun);  // 1 step, 2 steps
std::string bytes_text(size_t bytes);                          // 12.3 MB
std::string duration_text(double seconds);                     // 1m05s
std::string type_text(DType dtype, const Shape& shape);        // float32[2,3]
std::string percent_text(double share);                        // 88.50%
std::string loss_text(double loss);                            // 0.3120
std::string score_text(const Score& score);                    // loss 0.3120, accuracy 88.50%

}  // namespace burnish::cli
