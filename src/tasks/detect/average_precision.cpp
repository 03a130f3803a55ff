#include "tasks/detect/average_precision.h"

#include <algorithm>
#include <bitset>

#include "tasks/detect/geometry.h"

namespace burnish::tasks {
namespace {

constexpr size_t kOverlaps = 10;

// A detection, as a tally's records hold it. At each least overlap it is right, ignored or wrong.
struct Verdict {
  double label, score, sample;
  double right, ignored;  // a bit for each overlap

  static bool has(double bits, size_t overlap) { return (static_cast<uint32_t>(bits) >> overlap & 1) != 0; }
};
constexpr size_t kNumbersInVerdict = sizeof(Verdict) / sizeof(double);

// Both of these are computed as NumPy's linspace does, since a ratio may equal one.
double least_overlap(size_t step) { return 0.5 + static_cast<double>(step) * ((0.95 - 0.5) / (kOverlaps - 1)); }
double least_recall(int step) { return step * 0.01; }

double overlap_with(const data::Box& box, const data::LabelledBox& object) {
  if (!object.is_crowd) return iou(box, object.box);
  return area_of(box) > 0 ? area_of(clipped(box, object.box)) / area_of(box) : 0;
}

// A detection takes the object that it overlaps most among those that no better one has taken, or else a crowd.
Verdict judge(const Detection& detection, std::span<const data::LabelledBox> objects,
              std::vector<std::bitset<kOverlaps>>& taken) {
  std::vector<std::pair<size_t, double>> near;
  for (size_t i = 0; i < objects.size(); ++i) {
    const double overlap = objects[i].label == detection.label ? overlap_with(detection.box, objects[i]) : 0;
    if (overlap >= least_overlap(0)) near.emplace_back(i, overlap);
  }
  std::bitset<kOverlaps> right, ignored;
  for (size_t step = 0; step < kOverlaps; ++step) {
    std::optional<std::pair<size_t, double>> best;
    for (const auto& [i, overlap] : near) {
      if (overlap < least_overlap(step) || taken[i][step]) continue;
      if (objects[i].is_crowd) {
        ignored[step] = true;
      } else if (!best || overlap >= best->second) {
        best = {i, overlap};
      }
    }
    if (best) right[step] = taken[best->first][step] = true;
  }
  return {static_cast<double>(detection.label), detection.score, 0, static_cast<double>(right.to_ulong()),
          static_cast<double>((ignored & ~right).to_ulong())};
}

// The mean, over 101 recalls, of the best precision that reaches each.
double average_precision(std::span<const Verdict> ranked, size_t overlap, double objects) {
  constexpr int kRecalls = 101;
  std::vector<double> precisions;  // after each right detection
  double counted = 0;
  for (const Verdict& verdict : ranked) {
    counted += Verdict::has(verdict.ignored, overlap) ? 0 : 1;
    if (Verdict::has(verdict.right, overlap))
      precisions.push_back(static_cast<double>(precisions.size() + 1) / counted);
  }
  double total = 0, best = 0;
  size_t found = precisions.size();
  for (int step = kRecalls - 1; step >= 0; --step) {
    for (; found > 0 && static_cast<double>(found) / objects >= least_recall(step); --found)
      best = std::max(best, precisions[found - 1]);
    total += best;
  }
  return total / kRecalls;
}

ClassScore score_of_class(std::span<const Verdict> ranked, double objects) {
  double right = 0, shown = 0, total = 0;
  for (const Verdict& verdict : ranked) {
    if (verdict.score <= kUsualScore || Verdict::has(verdict.ignored, 0)) continue;
    ++shown;
    right += Verdict::has(verdict.right, 0) ? 1 : 0;
  }
  for (size_t overlap = 0; overlap < kOverlaps; ++overlap) total += average_precision(ranked, overlap, objects);
  return {.samples = static_cast<int64_t>(objects),
          .precision = shown > 0 ? right / shown : 0,
          .recall = right / objects,
          .f1 = 2 * right / (shown + objects),
          .metrics = {{"ap", total / kOverlaps}, {"ap50", average_precision(ranked, 0, objects)}}};
}

}  // namespace

Mistakes tally_detections(std::span<const Detection> detections, std::span<const data::LabelledBox> objects,
                          int64_t sample, int64_t classes, Tally& tally) {
  constexpr int kMostOfClass = 100;
  Mistakes mistakes;
  tally.sums.resize(classes);
  for (const data::LabelledBox& object : objects) {
    tally.sums[object.label] += object.is_crowd ? 0 : 1;
    mistakes.missed += object.is_crowd ? 0 : 1;
  }
  std::vector<std::bitset<kOverlaps>> taken(objects.size());
  std::map<int64_t, int> counts;
  for (const Detection& detection : detections) {
    if (++counts[detection.label] > kMostOfClass) continue;
    const Verdict verdict = judge(detection, objects, taken);
    tally.records.insert(tally.records.end(),
                         {verdict.label, verdict.score, static_cast<double>(sample), verdict.right, verdict.ignored});
    if (detection.score > kUsualScore && !Verdict::has(verdict.ignored, 0))
      ++(Verdict::has(verdict.right, 0) ? mistakes.found : mistakes.false_boxes);
  }
  mistakes.missed -= mistakes.found;
  return mistakes;
}

bool score_detections(const Tally& tally, const std::vector<std::string>& names, Score& score) {
  std::vector<Verdict> verdicts(tally.records.size() / kNumbersInVerdict);
  if (!verdicts.empty()) std::memcpy(verdicts.data(), tally.records.data(), verdicts.size() * sizeof(Verdict));
  std::ranges::stable_sort(verdicts, {},
                           [](const Verdict& one) { return std::tuple(one.label, -one.score, one.sample); });
  for (size_t label = 0; label < tally.sums.size(); ++label) {
    if (tally.sums[label] == 0) continue;
    const auto ranked = std::ranges::equal_range(verdicts, static_cast<double>(label), {}, &Verdict::label);
    score.classes.push_back(score_of_class(ranked, tally.sums[label]));
    score.classes.back().name = label < names.size() ? names[label] : std::to_string(label);
  }
  for (const ClassScore& one : score.classes) {
    for (const auto& [name, value] : one.metrics)
      score.metrics["m" + name] += value / static_cast<double>(score.classes.size());
  }
  score.main_metric = "map";
  return !score.classes.empty();
}

}  // namespace burnish::tasks
