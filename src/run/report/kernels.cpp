#include <fmt/format.h>

#include <ranges>

#include "run/report/html.h"
#include "run/report/tables.h"

namespace burnish::run {
namespace {

constexpr size_t kMostKernels = 20;

std::vector<KernelTime> totals_by_kind(std::vector<KernelTime> kernels) {
  for (KernelTime& kernel : kernels) kernel.implementation.clear();
  return detail::merged_over_nodes(kernels);
}

std::string milliseconds_text(const KernelTime& kernel) { return fmt::format("{:.3f}", 1e3 * kernel.seconds); }

}  // namespace

std::string kernel_section(const std::vector<KernelTime>& kernels) {
  double total = 0;
  for (const KernelTime& kernel : kernels) total += kernel.seconds;
  if (total <= 0) return "";
  const std::vector<KernelTime> kinds = totals_by_kind(kernels);
  Rows by_kind{{"Kernel", "Calls a step", "ms a step", "Share", ""}};
  for (const KernelTime& kind : kinds | std::views::take(kMostKernels)) {
    by_kind.push_back(
        {escaped(kind.kernel), fmt::format("{:.4g}", kind.calls), milliseconds_text(kind),
         percent_text(kind.seconds / total),
         fmt::format("<span class=bar style=\"width:{:.2f}rem\"></span>", 16 * kind.seconds / kinds[0].seconds)});
  }
  Rows slowest{{"Kernel", "Implementation", "Node", "Shapes", "ms a step", "Share"}};
  for (const KernelTime& kernel : kernels | std::views::take(kMostKernels)) {
    slowest.push_back({escaped(kernel.kernel), escaped(kernel.implementation), escaped(kernel.node),
                       escaped(kernel.shapes), milliseconds_text(kernel), percent_text(kernel.seconds / total)});
  }
  return section("Time by kernel", "<p class=remark>Summed over threads, where several run micro-batches.</p>" +
                                       table(by_kind, "lrrrl") +
                                       "<details><summary>The slowest single kernels</summary>" +
                                       table(slowest, "llllrr") + "</details>");
}

}  // namespace burnish::run
