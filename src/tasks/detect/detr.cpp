#include <algorithm>
#include <cmath>
#include <ranges>

#include "graph/builder.h"
#include "onnx/description.h"
#include "onnx/operators/procedure.h"
#include "ops/softmax.h"
#include "tasks/detect/detector.h"
#include "tasks/detect/geometry.h"
#include "tasks/detect/matching.h"

// DETR: each query has logits, of which the last is for no object, and a box that is the sigmoid of one layer. Its
// successors add a reference point to the box and have no such logit, so they do not end like this.
namespace burnish::tasks {
namespace {

constexpr double kNoObjectWeight = 0.1, kDistanceWeight = 5, kOverlapWeight = 2;

double distance_in_centre_form(const data::Box& a, const data::Box& b) {
  return std::abs(centre_of(a).x - centre_of(b).x) + std::abs(centre_of(a).y - centre_of(b).y) +
         std::abs(width_of(a) - width_of(b)) + std::abs(height_of(a) - height_of(b));
}

// From probabilities, boxes and the truth to each query's weight for each logit, its box, and whether it has an object.
void match_queries(const Arrays& inputs, const Arrays& outputs) {
  const int64_t queries = inputs[0].shape()[1], width = inputs[0].shape()[2];
  for (int64_t sample = 0; sample < inputs[0].shape()[0]; ++sample) {
    const std::vector<data::LabelledBox> objects = objects_in(inputs[2], sample);
    const int64_t first = sample * queries;
    const auto cost = [&](int64_t object, int64_t query) {
      const data::Box box = box_at(inputs[1], first + query);
      return kDistanceWeight * distance_in_centre_form(box, objects[object].box) -
             kOverlapWeight * generalized_iou(box, objects[object].box) -
             inputs[0].data<float>()[(first + query) * width + objects[object].label];
    };
    float* weights = outputs[0].data<float>() + first * width;
    for (int64_t query = 0; query < queries; ++query) weights[(query + 1) * width - 1] = kNoObjectWeight;
    for (const auto& [object, query] : cheapest_pairs(std::ssize(objects), queries, cost)) {
      weights[(query + 1) * width - 1] = 0;
      weights[query * width + objects[object].label] = 1;
      set_box(outputs[1], first + query, objects[object].box);
      outputs[2].data<float>()[first + query] = 1;
    }
  }
}

class Detr final : public Detector {
 public:
  Detr(const Ending& ending, size_t scoring) : scoring_(scoring) {
    family = "DETR";
    loss_name = "hungarian";
    classes = ending.layers()[scoring].channels() - 1;
    class_layers = {{.position = scoring, .after = 1}};
    selection.most_overlap = std::nullopt;
    usual_preparation = {.resize = data::Resize::ShorterSide,
                         .shorter_side = 800,
                         .longer_side = 1333,
                         .anchor = data::Anchor::TopLeft,
                         .padding = data::Padding::Zero,
                         .mean = {0.485, 0.456, 0.406},
                         .deviation = {0.229, 0.224, 0.225}};
    gives_shares = true;
    suits_mosaics = false;
    new_layer_rate = 50;
  }

  Candidates decode(const ir::Values& raw) const override {
    const ir::Value shares = ir::sigmoid(raw[1 - scoring_]);
    return {corners_from(ir::slice(shares, 2, 0, 2), ir::slice(shares, 2, 2, 2)),
            ir::slice(ir::softmax(raw[scoring_], 2), 2, 0, classes)};
  }

  // The counts need only the truth, so that a step finds them without running the model.
  std::vector<LossTerm> loss(const ir::Values& raw, const ir::Value& truth) const override {
    const ir::Value& logits = raw[scoring_];
    const ir::Value boxes = decode(raw).boxes;
    const ir::Values wanted = importer::run_procedure(
        "MatchQueries", {ir::softmax(ir::stop_gradient(logits), 2), ir::stop_gradient(boxes), truth},
        {logits.type(), boxes.type(), {DType::Float32, {logits.dim(0), logits.dim(1), 1}}}, match_queries);
    const auto queries = static_cast<double>(logits.dim(1));
    const ir::Value objects =
        ir::sum(ir::convert(ir::greater_equal(ir::slice(truth, 2, 4, 1), 0), DType::Float32), {1, 2});
    const ir::Value matched = ir::minimum(objects, queries), count = ir::sum(objects);
    const ir::Value distances = ir::abs(ir::sigmoid(raw[1 - scoring_]) - in_centre_form(wanted[1]));
    return {{"class", -ir::sum(wanted[0] * ir::log_softmax(logits, 2)),
             ir::sum(matched + kNoObjectWeight * (queries - matched))},
            {"box", kDistanceWeight * ir::sum(wanted[2] * distances), count, 1},
            {"giou", kOverlapWeight * ir::sum(wanted[2] * (1 - generalized_iou(boxes, wanted[1]))), count, 1}};
  }

  ir::Values usual_outputs(const ir::Values& raw) const override {
    return {raw[scoring_], ir::sigmoid(raw[1 - scoring_])};
  }

  // The backbone, which ends before the last convolution, learns at a tenth of the rate.
  TrainingDefaults training_defaults(const Ending& ending) const override {
    TrainingDefaults defaults{.learning_rate = 1e-4,
                              .epochs = 30,
                              .schedule = "linear",
                              .warmup_share = 0.05,
                              .weight_decay = 1e-4,
                              .clip = 0.1,
                              .ema = 0.999,
                              .batch_size = 4};
    const auto nodes = ending.network().file().graph().nodes | std::views::reverse;
    if (const auto last = std::ranges::find(nodes, "Conv", &importer::NodeDef::op); last != nodes.end()) {
      for (const std::string& name : ending.sources_of({last->inputs[0].text})) defaults.rate_factors[name] = 0.1;
    }
    return defaults;
  }

 private:
  size_t scoring_;  // the position of the layer of logits
};

}  // namespace

std::unique_ptr<Detector> detr_at(const Ending& ending) {
  const std::vector<LastLayer>& layers = ending.layers();
  if (layers.size() != 2 || layers[0].type.rank() != 3 || layers[1].type.rank() != 3 ||
      layers[0].type.shape[1] != layers[1].type.shape[1])
    return nullptr;
  const importer::NodeDef* sigmoid = ending.in_tail("Sigmoid");
  if (sigmoid == nullptr) return nullptr;
  const size_t scoring = sigmoid->inputs[0].text == layers[0].output ? 1 : 0;
  return layers[1 - scoring].channels() == 4 ? std::make_unique<Detr>(ending, scoring) : nullptr;
}

}  // namespace burnish::tasks
