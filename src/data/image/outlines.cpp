#include "data/image/outlines.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/errors.h"
#include "data/bytes.h"

namespace burnish::data {
namespace {

bool is_list_of_numbers(const nlohmann::json& list) {
  return list.is_array() && std::ranges::all_of(list, &nlohmann::json::is_number);
}

// A pixel is inside if its centre is.
void fill_polygon(const std::vector<double>& corners, uint16_t value, Picture& mask) {
  const auto first_pixel_from = [](double place, int64_t length) {
    return static_cast<int64_t>(std::clamp(std::ceil(place - 0.5), 0.0, static_cast<double>(length)));
  };
  std::vector<std::vector<int64_t>> crossings(mask.height);
  for (size_t i = 0; i < corners.size(); i += 2) {
    const size_t next = (i + 2) % corners.size();
    const Point from{corners[i], corners[i + 1]}, to{corners[next], corners[next + 1]};
    const int64_t end = first_pixel_from(std::max(from.y, to.y), mask.height);
    for (int64_t y = first_pixel_from(std::min(from.y, to.y), mask.height); y < end; ++y) {
      const double share = (static_cast<double>(y) + 0.5 - from.y) / (to.y - from.y);
      crossings[y].push_back(first_pixel_from(std::lerp(from.x, to.x, share), mask.width));
    }
  }
  for (int64_t y = 0; y < mask.height; ++y) {
    std::ranges::sort(crossings[y]);
    for (size_t i = 0; i + 1 < crossings[y].size(); i += 2)
      std::fill(mask.row<uint16_t>(y) + crossings[y][i], mask.row<uint16_t>(y) + crossings[y][i + 1], value);
  }
}

// Each character holds five bits of a signed number, and a sixth that says whether more follow. From the fourth on, a
// number is the difference from the run two before.
std::vector<double> runs_in_text(std::string_view text) {
  constexpr int kMore = 0x20, kSign = 0x10, kBits = 0x1F;
  std::vector<double> runs;
  double number = 0, unit = 1;
  for (const char character : text) {
    const int code = character - '0';
    number += (code & kBits) * unit;
    unit *= kBits + 1;
    if ((code & kMore) != 0) continue;
    runs.push_back(number - ((code & kSign) != 0 ? unit : 0) + (runs.size() > 2 ? runs[runs.size() - 2] : 0));
    number = 0;
    unit = 1;
  }
  return runs;
}

// They go down the columns, and begin with the background. False unless they cover the mask exactly.
bool fill_runs(const std::vector<double>& runs, uint16_t value, Picture& mask) {
  int64_t done = 0;
  for (size_t i = 0; i < runs.size(); ++i) {
    if (!(runs[i] >= 0 && runs[i] <= static_cast<double>(mask.size().area() - done))) return false;
    const int64_t end = done + static_cast<int64_t>(runs[i]);
    for (; i % 2 == 1 && done < end; ++done) mask.row<uint16_t>(done % mask.height)[done / mask.height] = value;
    done = end;
  }
  return done == mask.size().area();
}

bool paint_outline(const nlohmann::json& outline, uint16_t value, Picture& mask) {
  if (outline.is_object()) {
    const nlohmann::json counts = outline.value("counts", nlohmann::json());
    if (outline.value("size", nlohmann::json()) != nlohmann::json{mask.height, mask.width}) return false;
    if (counts.is_string()) return fill_runs(runs_in_text(counts.get_ref<const std::string&>()), value, mask);
    return is_list_of_numbers(counts) && fill_runs(counts.get<std::vector<double>>(), value, mask);
  }
  if (!outline.is_array() || outline.empty()) return false;
  return std::ranges::all_of(is_list_of_numbers(outline) ? nlohmann::json::array({outline}) : outline,
                             [&](const nlohmann::json& polygon) {
                               if (!is_list_of_numbers(polygon) || polygon.size() % 2 != 0) return false;
                               fill_polygon(polygon.get<std::vector<double>>(), value, mask);
                               return true;
                             });
}

}  // namespace

void Outlines::add(const nlohmann::json& segmentation) {
  const std::vector<uint8_t> bytes = nlohmann::json::to_msgpack(segmentation);
  stored_.write(bytes.data(), bytes.size());
  ends_.push_back(stored_.size());
  has_any_ = has_any_ || !segmentation.empty();
}

void Outlines::add_image(Size size) { rows_.push_back({size, objects_.size()}); }

void Outlines::place(int64_t annotation, int32_t label, double area) {
  objects_.push_back({annotation, label, static_cast<float>(area)});
}

std::function<Picture(int64_t)> Outlines::finish(const std::string& source) {
  add_image({});
  const auto index = std::make_shared<const std::tuple<std::vector<int64_t>, std::vector<Object>, std::vector<Row>>>(
      std::move(ends_), std::move(objects_), std::move(rows_));
  return [source, index, stored = stored_.finish()](int64_t row) {
    const auto& [ends, all, rows] = *index;
    std::vector<Object> objects(all.begin() + rows[row].first_object, all.begin() + rows[row + 1].first_object);
    std::ranges::stable_sort(objects, std::greater(), &Object::area);
    Picture mask(rows[row].size.height, rows[row].size.width, 1, true);
    for (const auto& [annotation, label, area] : objects) {
      const std::string bytes = text_at(stored, ends[annotation], ends[annotation + 1] - ends[annotation]);
      if (!paint_outline(nlohmann::json::from_msgpack(bytes), label + 1, mask))
        reject(
            "{}: annotations[{}]: its 'segmentation' must be lists of x and y, or run lengths for {}x{} pixels; "
            "correct "
            "it, or remove the annotation",
            source, annotation, mask.width, mask.height);
    }
    return mask;
  };
}

}  // namespace burnish::data
