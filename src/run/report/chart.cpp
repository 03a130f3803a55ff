#include "run/report/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "run/report/html.h"

namespace burnish::run {
namespace {

constexpr size_t kMostPoints = 400;
constexpr size_t kMostMarkers = 40;
constexpr double kWidth = 350, kHeight = 240;
constexpr double kLeft = 50, kRight = kWidth - 16, kTop = 10, kBottom = kHeight - 36;

// A range that is marked at round numbers.
class Scale {
 public:
  Scale(double low, double high, double least_step, double from, double to) : from_(from), to_(to) {
    constexpr double kMostIntervals = 5;
    if (high - low <= 1e-4 * std::abs(high)) {  // a flat line is shown against zero
      low = std::min(low, 0.0);
      high = high > 0 ? high : low + std::max(-low, 1.0);
    }
    const double least = std::max((high - low) / kMostIntervals, least_step);
    const double decade = std::pow(10, std::floor(std::log10(least)));
    step_ = decade * (least <= decade ? 1 : least <= 2 * decade ? 2 : least <= 5 * decade ? 5 : 10);
    first_ = std::llround(std::floor(low / step_ + 1e-9));
    last_ = std::llround(std::ceil(high / step_ - 1e-9));
  }

  double place_of(double value) const {
    return from_ + (to_ - from_) * (value / step_ - static_cast<double>(first_)) / static_cast<double>(last_ - first_);
  }

  std::vector<double> marks() const {
    std::vector<double> values;
    for (int64_t i = first_; i <= last_; ++i) values.push_back(static_cast<double>(i) * step_);
    return values;
  }

 private:
  double from_, to_, step_;
  int64_t first_, last_;
};

std::string axes(const Scale& across, const Scale& up) {
  std::string svg;
  for (const double value : up.marks()) {
    svg +=
        fmt::format(R"(<path class=grid d="M{0} {1:.1f}H{2}"/><text x={3} y={1:.1f} dy=4 text-anchor=end>{4:g}</text>)",
                    kLeft, up.place_of(value), kRight, kLeft - 6, value);
  }
  for (const double value : across.marks()) {
    svg += fmt::format("<text x={:.1f} y={} text-anchor=middle>{}</text>", across.place_of(value), kBottom + 16,
                       count_text(std::llround(value)));
  }
  return svg + fmt::format("<text x={} y={} text-anchor=middle>step</text>", (kLeft + kRight) / 2, kHeight - 4);
}

std::string line(const Series& series, const Scale& across, const Scale& up) {
  const bool has_markers = series.points.size() <= (series.is_validation ? kMostMarkers : 1);
  std::string corners, markers;
  for (const auto& [x, y] : series.points) {
    corners += fmt::format("{:.1f},{:.1f} ", across.place_of(x), up.place_of(y));
    if (!has_markers) continue;
    markers += fmt::format("<circle cx={:.1f} cy={:.1f} r=3><title>step {:.0f}: {:.4g}</title></circle>",
                           across.place_of(x), up.place_of(y), x, y);
  }
  return fmt::format("<polyline points=\"{}\"/>{}", corners, markers);
}

}  // namespace

void Curve::add(double x, double y) {
  if (count_ % width_ == 0 && sums_.size() == kMostPoints) {
    for (size_t i = 0; i < kMostPoints / 2; ++i) {
      sums_[i] = {sums_[2 * i].x + sums_[2 * i + 1].x, sums_[2 * i].y + sums_[2 * i + 1].y};
    }
    sums_.resize(kMostPoints / 2);
    width_ *= 2;
  }
  if (count_++ % width_ == 0) sums_.emplace_back();
  sums_.back().x += x;
  sums_.back().y += y;
}

std::vector<Point> Curve::points() const {
  std::vector<Point> means;
  for (const auto& [x, y] : sums_) {
    const auto count = static_cast<double>(std::min(width_, count_ - std::ssize(means) * width_));
    means.push_back({x / count, y / count});
  }
  return means;
}

std::string chart(const std::string& title, std::vector<Series> all) {
  std::vector<Point> points;
  for (Series& series : all) {
    std::erase_if(series.points, [](const Point& point) { return !std::isfinite(point.y); });
    points.insert(points.end(), series.points.begin(), series.points.end());
  }
  if (points.empty()) return "";
  const auto [lowest, highest] = std::ranges::minmax(points, {}, &Point::y);
  const Scale across(0, std::ranges::max(points, {}, &Point::x).x, 1, kLeft, kRight);
  const Scale up(lowest.y, highest.y, 0, kBottom, kTop);
  std::string legend, svg = axes(across, up);
  for (const Series& series : all) {
    if (series.points.empty()) continue;
    const char* kind = series.is_validation ? "validation" : "training";
    if (!series.name.empty()) legend += fmt::format("<span class={}>{}</span> ", kind, series.name);
    svg += fmt::format("<g class={}>{}</g>", kind, line(series, across, up));
  }
  return fmt::format(
      "<figure><figcaption><b>{0}</b> {1}</figcaption>"
      "<svg viewBox=\"0 0 {2} {3}\" role=img aria-label=\"{0} by step\">{4}</svg></figure>\n",
      title, legend, kWidth, kHeight, svg);
}

}  // namespace burnish::run
