#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/builder.h"
#include "onnx/operators/procedure.h"
#include "ops/losses.h"
#include "tasks/detect/detector.h"
#include "tasks/detect/geometry.h"

// YOLOX: on each level a layer for the box, one for objectness and one for the classes. It learns by SimOTA.
namespace burnish::tasks {
namespace {

struct OtaClaim {
  int64_t cell = 0;
  size_t object = 0;
  double overlap = 0, cost = INFINITY;
};

// From scores, boxes and the truth to each cell's wanted scores, its box, and whether it has an object.
struct SimOta {
  std::vector<GridCell> cells;

  bool is_near(int64_t cell, const data::Box& box) const {
    constexpr double kRadius = 1.5;
    const auto [centre, stride] = cells[cell];
    return std::max(std::abs(centre.x - centre_of(box).x), std::abs(centre.y - centre_of(box).y)) < kRadius * stride;
  }

  // An object takes its cheapest cells: as many as its ten best overlaps add up to.
  static void keep_cheapest(std::vector<OtaClaim>& claims) {
    const auto best = claims.begin() + std::min<ptrdiff_t>(std::ssize(claims), 10);
    std::ranges::partial_sort(claims, best, std::greater(), &OtaClaim::overlap);
    const double total = std::accumulate(claims.begin(), best, 0.0,
                                         [](double sum, const OtaClaim& claim) { return sum + claim.overlap; });
    std::ranges::sort(claims, {}, [](const OtaClaim& claim) { return std::pair(claim.cost, claim.cell); });
    claims.resize(std::min(claims.size(), std::max<size_t>(static_cast<size_t>(total), 1)));
  }

  void operator()(const Arrays& inputs, const Arrays& outputs) const {
    constexpr double kCostOfDistance = 1e6;
    const int64_t classes = inputs[0].shape()[2];
    const auto logarithm = [](double x) { return std::max(std::log(x), -100.0); };
    for (int64_t sample = 0; sample < inputs[0].shape()[0]; ++sample) {
      const std::vector<data::LabelledBox> objects = objects_in(inputs[2], sample);
      const int64_t first = sample * std::ssize(cells);
      std::vector<std::vector<OtaClaim>> claims(objects.size());
      std::map<int64_t, OtaClaim> cheapest, owners;
      for (int64_t cell = 0; cell < std::ssize(cells); ++cell) {
        if (std::ranges::none_of(objects, [&](const auto& object) { return is_near(cell, object.box); })) continue;
        const float* scores = inputs[0].data<float>() + (first + cell) * classes;
        double cost_of_none = 0;
        for (int64_t i = 0; i < classes; ++i) cost_of_none -= logarithm(1 - std::sqrt(scores[i]));
        for (size_t i = 0; i < objects.size(); ++i) {
          const double score = std::sqrt(scores[objects[i].label]),
                       overlap = iou(box_at(inputs[1], first + cell), objects[i].box);
          const double cost = cost_of_none + logarithm(1 - score) - logarithm(score) - 3 * std::log(overlap + 1e-8) +
                              (is_near(cell, objects[i].box) ? 0 : kCostOfDistance);
          if (!std::isfinite(cost)) continue;
          claims[i].push_back({cell, i, overlap, cost});
          if (cost < cheapest[cell].cost) cheapest[cell] = claims[i].back();
        }
      }
      for (std::vector<OtaClaim>& of_object : claims) {
        keep_cheapest(of_object);
        for (const OtaClaim& claim : of_object) {
          if (!owners.try_emplace(claim.cell, claim).second) owners[claim.cell] = cheapest[claim.cell];
        }
      }
      for (const auto& [cell, owner] : owners) {
        outputs[0].data<float>()[(first + cell) * classes + objects[owner.object].label] =
            static_cast<float>(owner.overlap);
        set_box(outputs[1], first + cell, objects[owner.object].box);
        outputs[2].data<float>()[first + cell] = 1;
      }
    }
  }
};

class Yolox final : public Detector {
 public:
  Yolox(const Ending& ending, const std::vector<std::vector<size_t>>& levels)
      : boxes_(ending, levels, 0), objectness_(ending, levels, 1), scoring_(ending, levels, 2) {
    family = "YOLOX";
    loss_name = "simota";
    classes = ending.layers()[levels[0][2]].channels();
    for (const size_t position : scoring_.positions()) class_layers.push_back({.position = position, .prior = 0.5});
    selection.most_overlap = 0.65;
    usual_preparation.size_rounding = data::Rounding::Down;
    usual_preparation.anchor = data::Anchor::TopLeft;
    usual_preparation.scale = 1;
    usual_preparation.is_bgr = true;
  }

  Candidates decode(const ir::Values& raw) const override {
    constexpr double kLargestLogarithm = 15;  // so that a cell with no object cannot overflow
    const std::vector<GridCell> cells = boxes_.cells(raw);
    const ir::Value rows = boxes_.rows(raw), strides = strides_of(cells);
    return {corners_from(centres_of(cells) + strides * (ir::slice(rows, 2, 0, 2) - 0.5),
                         strides * ir::exp(ir::minimum(ir::slice(rows, 2, 2, 2), kLargestLogarithm))),
            ir::sigmoid(objectness_.rows(raw)) * ir::sigmoid(scoring_.rows(raw))};
  }

  std::vector<LossTerm> loss(const ir::Values& raw, const ir::Value& truth) const override {
    const auto [boxes, scores] = decode(raw);
    const ir::Value objectness = objectness_.rows(raw);
    const ir::Values wanted =
        importer::run_procedure("AssignCells", {ir::stop_gradient(scores), ir::stop_gradient(boxes), truth},
                                {scores.type(), boxes.type(), objectness.type()}, SimOta{boxes_.cells(raw)});
    const ir::Value count = ir::sum(wanted[2]), overlap = iou(boxes, wanted[1]);
    return {
        {"box", 5 * ir::sum(wanted[2] * (1 - overlap * overlap)), count, 1},
        {"object", ir::sum(ir::binary_cross_entropy_with_logits(objectness, wanted[2])), count, 1},
        {"class", ir::sum(wanted[2] * ir::binary_cross_entropy_with_logits(scoring_.rows(raw), wanted[0])), count, 1}};
  }

  ir::Values usual_outputs(const ir::Values& raw) const override {
    const ir::Value scores = ir::sigmoid(ir::concat({objectness_.rows(raw), scoring_.rows(raw)}, 2));
    return {ir::concat({boxes_.rows(raw), scores}, 2), ir::concat({in_centre_form(decode(raw).boxes), scores}, 2)};
  }

 private:
  Pyramid boxes_, objectness_, scoring_;
};

}  // namespace

std::unique_ptr<Detector> yolox_at(const Ending& ending) {
  const auto levels = ending.levels(3);
  const auto channels = [&](size_t member) { return ending.layers()[levels[0][member]].channels(); };
  return !levels.empty() && channels(0) == 4 && channels(1) == 1 ? std::make_unique<Yolox>(ending, levels) : nullptr;
}

}  // namespace burnish::tasks
