#include <algorithm>
#include <cmath>

#include "graph/builder.h"
#include "onnx/operators/procedure.h"
#include "ops/losses.h"
#include "ops/vectors.h"
#include "tasks/detect/detector.h"
#include "tasks/detect/geometry.h"

// YOLOv5 with anchors: on each level one layer, which gives each anchor a box, objectness and the classes.
namespace burnish::tasks {
namespace {

constexpr int64_t kBeforeClasses = 5;

// A cell with one of its level's anchors.
struct AnchorBox {
  GridCell cell;
  double width = 0, height = 0;

  // How many times larger or smaller the box is, on its worse side. Infinite unless the cell holds the box's centre, or
  // is one of the two nearest that do not.
  double misfit(const data::Box& box) const {
    const double x = std::abs(centre_of(box).x - cell.centre.x), y = std::abs(centre_of(box).y - cell.centre.y);
    if (std::max(x, y) >= cell.stride || std::min(x, y) > cell.stride / 2) return INFINITY;
    return std::max({width_of(box) / width, width / width_of(box), height_of(box) / height, height / height_of(box)});
  }
};

// From the truth to each anchor's wanted scores, its box, and whether it has an object. It takes the one that fits
// best.
struct AnchorMatcher {
  std::vector<AnchorBox> anchors;

  void operator()(const Arrays& inputs, const Arrays& outputs) const {
    constexpr double kWorstFit = 4;
    for (int64_t sample = 0, row = 0; sample < inputs[0].shape()[0]; ++sample) {
      const std::vector<data::LabelledBox> objects = objects_in(inputs[0], sample);
      for (const AnchorBox& anchor : anchors) {
        const auto best =
            std::ranges::min_element(objects, {}, [&](const auto& one) { return anchor.misfit(one.box); });
        if (best != objects.end() && anchor.misfit(best->box) < kWorstFit) {
          outputs[0].data<float>()[row * outputs[0].shape()[2] + best->label] = 1;
          set_box(outputs[1], row, best->box);
          outputs[2].data<float>()[row] = 1;
        }
        ++row;
      }
    }
  }
};

class Yolov5 final : public Detector {
 public:
  Yolov5(const Ending& ending, const std::vector<std::vector<size_t>>& levels, int64_t width)
      : pyramid_(ending, levels, 0), count_(ending.layers()[0].channels() / width) {
    family = "YOLOv5";
    loss_name = "anchor";
    classes = width - kBeforeClasses;
    selection.most_overlap = 0.6;
    Arrays zeros;
    for (const LastLayer& layer : ending.layers()) {
      class_layers.push_back({.position = zeros.size(), .groups = count_, .before = kBeforeClasses, .prior = 0.6});
      zeros.push_back(Array::zeros(layer.type));
    }
    // Where the layers give zero, a box has its anchor's size.
    const Array rows = ending.run_tail(zeros)[0];
    int64_t first = 0;
    for (const Array& level : zeros) {
      for (int64_t i = 0; i < count_; ++i, first += width * element_count(level.shape(), 2, 4))
        sizes_.emplace_back(rows.get<double>(first + 2), rows.get<double>(first + 3));
    }
  }

  Candidates decode(const ir::Values& raw) const override {
    const ir::Value shares = ir::sigmoid(rows(raw));
    std::vector<GridCell> cells;
    std::vector<double> sizes;
    for (const AnchorBox& anchor : anchors(raw)) {
      cells.push_back(anchor.cell);
      sizes.insert(sizes.end(), {anchor.width, anchor.height});
    }
    const ir::Value scales = 2 * ir::slice(shares, 2, 2, 2);
    return {corners_from(centres_of(cells) + strides_of(cells) * (2 * ir::slice(shares, 2, 0, 2) - 1),
                         scales * scales * ir::numbers({std::ssize(cells), 2}, sizes, DType::Float32)),
            ir::slice(shares, 2, 4, 1) * ir::slice(shares, 2, kBeforeClasses, classes)};
  }

  // The weights are for a mean on each level, and these means are over all of them.
  std::vector<LossTerm> loss(const ir::Values& raw, const ir::Value& truth) const override {
    const ir::Value all = rows(raw), boxes = decode(raw).boxes;
    const ir::Value objectness = ir::slice(all, 2, 4, 1), logits = ir::slice(all, 2, kBeforeClasses, classes);
    const ir::Values wanted = importer::run_procedure(
        "MatchAnchors", {truth}, {logits.type(), boxes.type(), objectness.type()}, AnchorMatcher{anchors(raw)});
    const ir::Value count = ir::sum(wanted[2]), overlap = complete_iou(boxes, wanted[1]);
    const ir::Value quality = wanted[2] * ir::relu(ir::stop_gradient(overlap));
    const auto levels = static_cast<double>(raw.size());
    return {{"box", 0.05 * levels * ir::sum(wanted[2] * (1 - overlap)), count, 1},
            {"object", ir::sum(objectness_weights(raw) * ir::binary_cross_entropy_with_logits(objectness, quality)),
             ir::scalar(static_cast<double>(all.dim(0)), DType::Float32), 1},
            {"class",
             0.5 * levels / static_cast<double>(classes) *
                 ir::sum(wanted[2] * ir::binary_cross_entropy_with_logits(logits, wanted[0])),
             count, 1}};
  }

  ir::Values usual_outputs(const ir::Values& raw) const override {
    return {ir::concat({in_centre_form(decode(raw).boxes), ir::sigmoid(ir::slice(rows(raw), 2, 4, 1 + classes))}, 2)};
  }

 private:
  // [N,anchors,5+C], by level, then anchor, then cell.
  ir::Value rows(const ir::Values& raw) const {
    ir::Values levels;
    for (const ir::Value& maps : raw) {
      const ir::Value grouped = ir::reshape(maps, {maps.dim(0), count_, kBeforeClasses + classes, -1});
      levels.push_back(ir::reshape(ir::matrix_transpose(grouped), {maps.dim(0), -1, kBeforeClasses + classes}));
    }
    return ir::concat(levels, 1);
  }

  std::vector<AnchorBox> anchors(const ir::Values& raw) const {
    const std::vector<GridCell> cells = pyramid_.cells(raw);
    std::vector<AnchorBox> all;
    for (size_t i = 0; i < sizes_.size(); ++i) {
      for (const GridCell& cell : cells) {
        if (cell.stride == static_cast<double>(pyramid_.strides()[i / count_]))
          all.push_back({cell, sizes_[i].first, sizes_[i].second});
      }
    }
    return all;
  }

  ir::Value objectness_weights(const ir::Values& raw) const {
    constexpr std::array kLevelWeights{4.0, 1.0, 0.4, 0.1};
    std::vector<double> weights;
    for (size_t level = 0; level < raw.size(); ++level) {
      const int64_t anchors = count_ * raw[level].dim(2) * raw[level].dim(3);
      weights.insert(weights.end(), anchors,
                     kLevelWeights[std::min(level, kLevelWeights.size() - 1)] / static_cast<double>(anchors));
    }
    return ir::numbers({std::ssize(weights), 1}, weights, DType::Float32);
  }

  Pyramid pyramid_;
  int64_t count_;                                 // of anchors in a cell
  std::vector<std::pair<double, double>> sizes_;  // of each level's anchors
};

}  // namespace

std::unique_ptr<Detector> yolov5_at(const Ending& ending) {
  const auto levels = ending.levels(1);
  const std::vector<importer::Port>& outputs = ending.network().file().outputs();
  if (levels.empty() || outputs.size() != 1 || ending.in_tail("NonMaxSuppression") != nullptr) return nullptr;
  const Shape rows = ending.shape_of(outputs[0].name);
  int64_t elements = 0;
  for (const LastLayer& layer : ending.layers()) elements += layer.type.size();
  const bool fits = rows.size() == 3 && rows[2] > kBeforeClasses && ending.layers()[0].channels() % rows[2] == 0 &&
                    element_count(rows) == elements;
  return fits ? std::make_unique<Yolov5>(ending, levels, rows[2]) : nullptr;
}

}  // namespace burnish::tasks
