#include "cli/terminal.h"

#include <algorithm>

namespace burnish::cli {

void show(std::FILE* stream, std::string_view text) { std::fputs(printable(text).c_str(), stream); }

void print_note(const std::string& text) { show(stderr, "note: " + text + "\n"); }

void print_table(Rows rows, std::string_view alignments) {
  std::vector<size_t> widths(alignments.size());
  for (auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = printable(row[i]);
      std::ranges::replace(row[i], '\n', ' ');
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      line += fmt::format(fmt::runtime(alignments[i] == 'r' ? "  {:>{}}" : "  {:<{}}"), row[i], widths[i]);
    }
    print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void print_written(const std::string& path, const TensorMap& arrays) {
  Rows rows;
  for (const auto& [name, tensor] : arrays) rows.push_back({name, type_text(tensor.dtype(), tensor.shape())});
  print("wrote {}\n", path);
  print_table(rows, "ll");
}

void print_details(const Score& score) {
  constexpr size_t kMostClasses = 12;
  if (const std::string baseline = baseline_text(score); !baseline.empty()) print("for comparison, {}\n", baseline);
  if (score.classes.empty()) return;
  const Rows rows = hardest_classes(score, kMostClasses);
  print_table(rows, "l" + std::string(rows[0].size() - 1, 'r'));
}

}  // namespace burnish::cli
