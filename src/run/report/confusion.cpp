#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "burnish/detail/text.h"
#include "run/report/html.h"
#include "run/report/tables.h"

namespace burnish::run {
namespace {

constexpr size_t kMostListed = 10;
constexpr int64_t kSide = 640, kLargestCell = 56, kCellForCounts = 30, kCellForNames = 13;  // in pixels
constexpr size_t kLongestName = 18;

class Confusion {
 public:
  Confusion(const std::vector<int64_t>& counts, const std::vector<std::string>& names)
      : counts_(counts),
        names_(names),
        size_(std::llround(std::sqrt(counts.size()))),
        cell_(std::clamp<int64_t>(kSide / size_, 1, kLargestCell)) {
    for (auto row = counts.begin(); row != counts.end(); row += size_)
      totals_.push_back(std::accumulate(row, row + size_, int64_t{0}));
  }

  std::string matrix() const {
    const bool has_names = cell_ >= kCellForNames;
    const int64_t label_step = has_names ? 1 : size_ > 200 ? 100 : 10;
    std::string svg;
    size_t longest = 0;
    for (int64_t i = 0; i < size_; i += label_step) {
      const std::string label = has_names ? shortened(name_of(i)) : std::to_string(i);
      longest = std::max(longest, label.size());
      svg += fmt::format(
          R"svg(<text x=-6 y={0} dy=4 text-anchor=end>{1}</text><text x=6 y={0} dy=4 transform="rotate(-90)">{1}</text>)svg",
          i * cell_ + cell_ / 2, escaped(label));
    }
    for (int64_t i = 0; i < size_ * size_; ++i) svg += counts_[i] > 0 ? cell_at(i / size_, i % size_) : "";
    const int64_t side = size_ * cell_;
    const int64_t margin = 30 + 7 * static_cast<int64_t>(std::min(longest, kLongestName + 1));
    return fmt::format(
        R"svg(<svg width={0} viewBox="-{1} -{1} {0} {0}" role=img aria-label="Confusion matrix"><path class=grid d="M0 0H{2}V{2}H0Z"/>)svg"
        R"svg(<text x={3} y=-{4} text-anchor=middle>predicted</text>)svg"
        R"svg(<text x=-{3} y=-{4} text-anchor=middle transform="rotate(-90)">true</text>{5}</svg>)svg",
        margin + side + 1, margin, side, side / 2, margin - 12, svg);
  }

  std::string commonest_mistakes() const {
    std::vector<int64_t> cells;
    for (int64_t i = 0; i < size_ * size_; ++i) {
      if (counts_[i] > 0 && i / size_ != i % size_) cells.push_back(i);
    }
    std::ranges::stable_sort(cells, std::greater(), [&](int64_t i) { return counts_[i]; });
    Rows rows{{"True", "Mistaken for", "Samples"}};
    for (const int64_t i : cells | std::views::take(kMostListed)) {
      rows.push_back({escaped(name_of(i / size_)), escaped(name_of(i % size_)), count_text(counts_[i])});
    }
    return cells.empty() ? "" : table(rows, "llr");
  }

 private:
  static std::string shortened(const std::string& name) {
    if (name.size() <= kLongestName) return name;
    size_t end = kLongestName;
    while (end > 0 && (name[end] & 0xC0) == 0x80) --end;  // not within a character
    return name.substr(0, end) + "…";
  }

  std::string name_of(int64_t i) const { return std::ssize(names_) == size_ ? names_[i] : std::to_string(i); }

  double share_at(int64_t row, int64_t column) const {
    return static_cast<double>(counts_[row * size_ + column]) / static_cast<double>(totals_[row]);
  }

  // The square root keeps rare mistakes visible.
  std::string cell_at(int64_t row, int64_t column) const {
    const double strength = std::max(std::sqrt(share_at(row, column)), 0.1);
    const std::string count = count_text(counts_[row * size_ + column]);
    std::string svg = fmt::format(
        "<rect class={0} x={1} y={2} width={3} height={3} opacity={4:.2f}><title>{5} taken for {6}: {7}</title></rect>",
        row == column ? "training" : "validation", column * cell_, row * cell_, cell_, strength, escaped(name_of(row)),
        escaped(name_of(column)), count);
    if (cell_ < kCellForCounts) return svg;
    return svg + fmt::format("<text class=\"count{}\" x={} y={} dy=4 text-anchor=middle>{}</text>",
                             strength > 0.7 ? " strong" : "", column * cell_ + cell_ / 2, row * cell_ + cell_ / 2,
                             count);
  }

  const std::vector<int64_t>& counts_;
  const std::vector<std::string>& names_;
  int64_t size_, cell_;
  std::vector<int64_t> totals_;  // of each true class
};

}  // namespace

std::string confusion_section(const Score& score, const std::vector<std::string>& names) {
  constexpr std::string_view kHeading = "Confusion matrix";
  if (score.confusion.empty()) return "";
  const Confusion confusion(score.confusion, names);
  return section(kHeading, "<p class=remark>A cell's strength is its share of the row.</p><div class=beside>" +
                               confusion.matrix() + "<div class=above>" + confusion.commonest_mistakes() +
                               "</div></div>");
}

}  // namespace burnish::run
