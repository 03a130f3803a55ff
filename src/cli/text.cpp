#include "cli/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <span>

namespace burnish::cli {

void print_note(const std::string& text) { fmt::print(stderr, "note: {}\n", text); }

void print_table(const Rows& rows, std::string_view alignments) {
  std::vector<size_t> widths(alignments.size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      line += fmt::format(fmt::runtime(alignments[i] == 'r' ? "  {:>{}}" : "  {:<{}}"), row[i], widths[i]);
    }
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void print_written(const std::string& path, const TensorMap& arrays) {
  Rows rows;
  for (const auto& [name, tensor] : arrays) rows.push_back({name, type_text(tensor.dtype(), tensor.shape())});
  fmt::print("wrote {}\n", path);
  print_table(rows, "ll");
}

std::string first_few(const std::vector<std::string>& names, size_t most) {
  return fmt::format("{}{}", fmt::join(std::span(names).first(std::min(names.size(), most)), ", "),
                     names.size() > most ? ", ..." : "");
}

std::string count_text(int64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string count_text(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count_text(count), noun, count == 1 ? "" : "s");
}

std::string bytes_text(size_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size >= 1e9) return fmt::format("{:.2f} GB", size / 1e9);
  return size >= 1e6 ? fmt::format("{:.1f} MB", size / 1e6) : fmt::format("{:.1f} kB", size / 1e3);
}

std::string duration_text(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole >= 3600) return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
  return whole >= 60 ? fmt::format("{}m{:02}s", whole / 60, whole % 60) : fmt::format("{:.1f}s", seconds);
}

std::string type_text(DType dtype, const Shape& shape) {
  return fmt::format("{}[{}]", name_of(dtype), fmt::join(shape, ","));
}

std::string percent_text(double share) { return fmt::format("{:.2f}%", 100 * share); }

std::string loss_text(double loss) { return fmt::format("{:#.4g}", loss); }

std::string score_text(const Score& score) {
  return "loss " + loss_text(score.loss) + (score.accuracy ? ", accuracy " + percent_text(*score.accuracy) : "");
}

}  // namespace burnish::cli
