#include "tasks/detect/detector.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "graph/builder.h"
#include "onnx/description.h"

namespace burnish::tasks {
namespace {

// Random numbers, in which one candidate is sure of the last class, and no other of any.
Arrays planted_outputs(const Ending& ending, const Detector& detector) {
  constexpr double kUnlikely = -9, kLikely = 3;
  std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): the same each time
  Arrays raw;
  for (const LastLayer& layer : ending.layers()) {
    const Array& values = raw.emplace_back(Array::uninitialized({DType::Float32, layer.type.shape}));
    std::generate_n(values.data<float>(), values.size(),
                    [&] { return 1 + std::ldexp(static_cast<float>(random()), -32); });
  }
  for (const ClassLayer& layer : detector.class_layers) {
    const Array& values = raw[layer.position];
    const LastLayer& last = ending.layers()[layer.position];
    const int64_t inner = last.stride > 0 ? element_count(values.shape(), 2, 4) : 1;
    const int64_t width = last.channels() / layer.groups;
    for (int64_t first = 0; first < values.size(); first += width * inner)
      std::for_each_n(values.data<float>() + first + layer.before * inner, detector.classes * inner,
                      [](float& logit) { logit += kUnlikely; });
    if (&layer == &detector.class_layers.back())
      values.data<float>()[(layer.before + detector.classes) * inner - 1] = kLikely;
  }
  for (size_t i = 0; i < raw.size(); ++i) raw[i] = raw[i].converted(ending.layers()[i].type.dtype);
  return raw;
}

// Gives the best candidate's corners, score and class as one row, and then the usual outputs.
Arrays decoded_by(const Detector& detector, const Arrays& raw) {
  const auto body = [&](const ir::Values& stored, ir::Reader&) {
    ir::Values values;
    for (const ir::Value& value : stored) values.push_back(ir::convert(value, DType::Float32));
    const Candidates candidates = detector.decode(values);
    ir::Values results = detector.usual_outputs(values);
    results.insert(results.begin(), {candidates.boxes, candidates.scores});
    return results;
  };
  Arrays results;
  runtime::Function(body, {.threads = 1}).run(raw, results);
  const float* scores = results[1].data<float>();
  const int64_t best = std::max_element(scores, scores + results[1].size()) - scores;
  const data::Box box = box_at(results[0], best / detector.classes);
  const std::vector<double> row{box.x0, box.y0,       box.x1,
                                box.y1, scores[best], static_cast<double>(best % detector.classes)};
  results.erase(results.begin());
  results[0] = Array::of({std::ssize(row)}, row);
  return results;
}

// Structure leaves open what the tail's constants mean, so numbers confirm that the family's decoding is the model's.
bool decodes_alike(const Ending& ending, const Detector& detector) {
  const Arrays raw = planted_outputs(ending, detector);
  const Arrays expected = decoded_by(detector, raw);
  const Arrays outputs = ending.run_tail(raw);
  const double tolerance = size_of(raw[0].dtype()) < sizeof(float) ? 5e-2 : 1e-3;
  const auto is_near = [=](double a, double b) { return std::abs(a - b) <= tolerance * (1 + std::abs(b)); };
  if (ending.in_tail("NonMaxSuppression") != nullptr || ending.in_tail("TopK") != nullptr) {
    constexpr int64_t kLongestRow = 7;
    std::vector<double> first_row;
    for (const Array& output : outputs) {
      for (int64_t i = 0; i < std::min(output.size(), kLongestRow); ++i) first_row.push_back(output.get<double>(i));
    }
    return std::ranges::all_of(expected[0].to_vector<double>(), [&](double wanted) {
      return std::ranges::any_of(first_row, [&](double given) { return is_near(given, wanted); });
    });
  }
  return std::ranges::all_of(outputs, [&](const Array& output) {
    const Array given = output.converted(DType::Float32);
    return std::ranges::any_of(std::span(expected).subspan(1), [&](const Array& usual) {
      const float* first = given.data<float>();
      return usual.shape() == given.shape() && std::equal(first, first + given.size(), usual.data<float>(), is_near);
    });
  });
}

// A file that holds its NMS is scored and answers as it would itself.
void follow_own_selection(const Ending& ending, Selection& selection) {
  constexpr size_t kOverlap = 3, kScore = 4;
  const importer::NodeDef* nms = ending.in_tail("NonMaxSuppression");
  if (nms == nullptr) return;
  const auto input_of = [&](const importer::NodeDef* node, size_t position) {
    return node != nullptr && position < node->inputs.size() ? ending.number_at(node->inputs[position].text)
                                                             : std::nullopt;
  };
  selection.most_overlap = input_of(nms, kOverlap).value_or(selection.most_overlap.value_or(0));
  selection.least_score = input_of(nms, kScore).value_or(input_of(ending.in_tail("Greater"), 1).value_or(0));
  // With one score for each box, classes are kept apart only if they shift the boxes.
  const importer::NodeDef* best_class = ending.in_tail("ArgMax");
  selection.has_one_class_each = best_class != nullptr;
  selection.suppresses_across_classes =
      best_class != nullptr && !ending.sources_of({nms->inputs[0].text}).contains(best_class->outputs[0].text);
}

double root_mean_square(const Array& weight) {
  double squares = 0;
  for (int64_t i = 0; i < weight.size(); ++i) squares += weight.get<double>(i) * weight.get<double>(i);
  return std::sqrt(squares / static_cast<double>(std::max<int64_t>(weight.size(), 1)));
}

}  // namespace

TrainingDefaults Detector::training_defaults(const Ending& ending) const {
  TrainingDefaults defaults{.learning_rate = 1e-3,
                            .epochs = 30,
                            .schedule = "linear",
                            .warmup_share = 0.1,
                            .weight_decay = 5e-4,
                            .clip = 10,
                            .ema = 0.999,
                            .batch_size = 8};
  // Folding batch norms away leaves each layer's filters with a scale of their own, which their steps must follow.
  constexpr double kUsualScale = 0.1;
  for (const model::Parameter& parameter : ending.network().parameters) {
    if (parameter.info.trains && parameter.value.rank() == 4)
      defaults.rate_factors[parameter.info.name] =
          std::clamp(root_mean_square(parameter.value) / kUsualScale, 0.1, 10.0);
  }
  return defaults;
}

std::unique_ptr<Detector> detector_at(const Ending& ending) {
  if (ending.layers().size() < 2) return nullptr;
  for (const auto family_at : {yolov8_at, yolox_at, picodet_at, yolov5_at, detr_at}) {
    std::unique_ptr<Detector> detector = family_at(ending);
    if (!detector || detector->classes < 1 || !decodes_alike(ending, *detector)) continue;
    follow_own_selection(ending, detector->selection);
    return detector;
  }
  return nullptr;
}

std::vector<data::LabelledBox> objects_in(const Array& truth, int64_t sample) {
  std::vector<data::LabelledBox> objects;
  const int64_t most = truth.shape()[1];
  for (int64_t i = 0; i < most; ++i) {
    const float* row = truth.data<float>() + (sample * most + i) * 5;
    if (row[4] >= 0) objects.push_back({{row[0], row[1], row[2], row[3]}, static_cast<int32_t>(row[4])});
  }
  return objects;
}

data::Box box_at(const Array& boxes, int64_t row) {
  const float* corners = boxes.data<float>() + 4 * row;
  return {corners[0], corners[1], corners[2], corners[3]};
}

void set_box(const Array& boxes, int64_t row, const data::Box& box) {
  std::ranges::copy(std::array{box.x0, box.y0, box.x1, box.y1}, boxes.data<float>() + 4 * row);
}

}  // namespace burnish::tasks
