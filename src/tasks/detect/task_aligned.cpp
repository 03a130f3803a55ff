#include "tasks/detect/task_aligned.h"

#include <algorithm>
#include <cmath>

#include "graph/builder.h"
#include "onnx/operators/procedure.h"
#include "ops/losses.h"
#include "ops/softmax.h"

namespace burnish::tasks {
namespace {

// A cell that is asked to find an object.
struct AlignedCell {
  int64_t cell = 0;
  size_t object = 0;
  double overlap = 0, alignment = 0;
};

struct Aligner {
  std::vector<GridCell> cells;
  int64_t cells_for_object;

  // The best cells within the box. One that is narrower than a cell counts as that wide, or it might get none.
  std::vector<AlignedCell> best_cells(const data::LabelledBox& object, const float* logits, int64_t classes,
                                      const Array& boxes) const {
    const double finest = std::ranges::min(cells, {}, &GridCell::stride).stride;
    const data::Point middle = centre_of(object.box);
    const double reach_x = std::max(width_of(object.box), 1.01 * finest) / 2;
    const double reach_y = std::max(height_of(object.box), 1.01 * finest) / 2;
    std::vector<AlignedCell> found;
    for (int64_t cell = 0; cell < std::ssize(cells); ++cell) {
      const data::Point centre = cells[cell].centre;
      if (std::abs(centre.x - middle.x) >= reach_x || std::abs(centre.y - middle.y) >= reach_y) continue;
      const double overlap = complete_iou(box_at(boxes, cell), object.box);
      const double alignment =
          std::pow(overlap, 6) / std::sqrt(1 + std::exp(-double{logits[cell * classes + object.label]}));
      if (overlap > 0 && alignment > 0) found.push_back({cell, 0, overlap, alignment});
    }
    std::ranges::stable_sort(found, std::greater(), &AlignedCell::alignment);
    found.resize(std::min<size_t>(found.size(), cells_for_object));
    return found;
  }

  // From logits, boxes and the truth to each cell's wanted scores, its box, and its weight.
  void operator()(const Arrays& inputs, const Arrays& outputs) const {
    const int64_t classes = inputs[0].shape()[2];
    for (int64_t sample = 0; sample < inputs[0].shape()[0]; ++sample) {
      const std::vector<data::LabelledBox> objects = objects_in(inputs[2], sample);
      std::map<int64_t, AlignedCell> owners;
      for (size_t i = 0; i < objects.size(); ++i) {
        for (AlignedCell claim :
             best_cells(objects[i], inputs[0].rows(sample, 1).data<float>(), classes, inputs[1].rows(sample, 1))) {
          claim.object = i;
          if (AlignedCell& owner = owners[claim.cell]; claim.overlap > owner.overlap) owner = claim;
        }
      }
      std::vector<AlignedCell> best(objects.size());
      for (const auto& [cell, owner] : owners) {
        best[owner.object].overlap = std::max(best[owner.object].overlap, owner.overlap);
        best[owner.object].alignment = std::max(best[owner.object].alignment, owner.alignment);
      }
      for (const auto& [cell, owner] : owners) {
        const int64_t row = sample * std::ssize(cells) + cell;
        const auto quality =
            static_cast<float>(owner.alignment / best[owner.object].alignment * best[owner.object].overlap);
        outputs[0].data<float>()[row * classes + objects[owner.object].label] = quality;
        set_box(outputs[1], row, objects[owner.object].box);
        outputs[2].data<float>()[row] = quality;
      }
    }
  }
};

// A box is `origins + steps * distances`. Both are [cells,4].
struct SideFrames {
  explicit SideFrames(const std::vector<GridCell>& cells) {
    const ir::Value centres = centres_of(cells), strides = strides_of(cells);
    origins = ir::concat({centres, centres}, 1);
    steps = ir::concat({-strides, -strides, strides, strides}, 1);
  }

  ir::Value origins, steps;
};

ir::Value bins_of(const ir::Value& sides) { return ir::reshape(sides, {sides.dim(0), sides.dim(1), 4, -1}); }
ir::Value bin_values(const ir::Value& bins) { return ir::convert(ir::iota(bins.dim(3)), DType::Float32); }

ir::Value boxes_from_sides(const ir::Value& sides, const SideFrames& frames) {
  const ir::Value bins = bins_of(sides);
  return frames.origins +
         frames.steps * (bins.dim(3) == 1 ? sides : ir::sum(ir::softmax(bins, 3) * bin_values(bins), {3}));
}

// The true distance is shared between its two nearest bins.
ir::Value distribution_loss(const ir::Value& bins, const ir::Value& distances) {
  const ir::Value within = ir::clamp(distances, 0, static_cast<double>(bins.dim(3)) - 1.01);
  const ir::Value shares = ir::relu(1 - ir::abs(ir::expand_dims(within, 3) - bin_values(bins)));
  return -ir::mean(ir::sum(shares * ir::log_softmax(bins, 3), {3}), {2}, true);
}

}  // namespace

TaskAlignedDetector::TaskAlignedDetector(Pyramid scoring, int64_t others_after) : scoring_(std::move(scoring)) {
  constexpr double kObjectsInPicture = 5, kUsualSide = 640;
  loss_name = "task-aligned";
  for (size_t level = 0; level < scoring_.positions().size(); ++level) {
    const double cells = std::pow(kUsualSide / static_cast<double>(scoring_.strides()[level]), 2);
    class_layers.push_back(
        {.position = scoring_.positions()[level], .after = others_after, .prior = kObjectsInPicture / cells});
  }
}

Candidates TaskAlignedDetector::decode(const ir::Values& raw) const {
  return {boxes_from_sides(sides(raw), SideFrames(scoring_.cells(raw))), ir::sigmoid(class_logits(raw))};
}

std::vector<LossTerm> TaskAlignedDetector::loss(const ir::Values& raw, const ir::Value& truth) const {
  const std::vector<GridCell> cells = scoring_.cells(raw);
  const SideFrames frames(cells);
  const ir::Value logits = class_logits(raw), distances = sides(raw), boxes = boxes_from_sides(distances, frames);
  const ir::Values wanted =
      importer::run_procedure("AssignCells", {ir::stop_gradient(logits), ir::stop_gradient(boxes), truth},
                              {logits.type(), boxes.type(), {DType::Float32, {logits.dim(0), logits.dim(1), 1}}},
                              Aligner{cells, cells_for_object_});
  const ir::Value& weights = wanted[2];
  const ir::Value count = ir::sum(weights);
  std::vector<LossTerm> terms{
      {"box", 7.5 * ir::sum(weights * (1 - complete_iou(boxes, wanted[1]))), count, 1},
      {"class", 0.5 * ir::sum(ir::binary_cross_entropy_with_logits(logits, wanted[0])), count, 1}};
  if (const ir::Value bins = bins_of(distances); bins.dim(3) > 1)
    terms.push_back({"dfl",
                     1.5 * ir::sum(weights * distribution_loss(bins, (wanted[1] - frames.origins) / frames.steps)),
                     count, 1});
  return terms;
}

}  // namespace burnish::tasks
