#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "data/boxes/drawing.h"
#include "data/image/resize.h"
#include "graph/builder.h"
#include "model/class_names.h"
#include "model/ports.h"
#include "tasks/detect/average_precision.h"
#include "tasks/detect/new_classes.h"
#include "tasks/detect/scenes.h"

// The objects in a picture, each with a box and a class.
namespace burnish::tasks {
namespace {

// The names sort as the layers do.
std::string name_of_layer(size_t position) { return fmt::format("layer {:04}", position); }

const Scenes& scenes_of(const Outcome& outcome) { return *static_cast<const Scenes*>(outcome.loader.context.get()); }

class Detect final : public Task {
 public:
  Detect(const Job& job, std::unique_ptr<Detector> detector, ObjectClasses classes, TrainingDefaults defaults)
      : Task(job.recipe.outputs),
        layers_(job.recipe.outputs),
        detector_(std::move(detector)),
        classes_(std::move(classes)),
        defaults_(std::move(defaults)),
        least_score_(job.options.min_score.value_or(kUsualScore)) {}

  feed::Loader load(const data::Table& table, Purpose purpose, feed::Request request,
                    feed::InputRecipe& recipe) const override {
    for (const std::string& decided : table.notes) note(request.notes, decided);
    return load_scenes(table, purpose, request, *recipe.images, *detector_, classes_);
  }

  NamedValues forward(model::Trace& model, const ir::Values& inputs) const override {
    NamedValues outputs;
    for (const ir::Value& raw : model.tensors(layers_, inputs))
      outputs.emplace(name_of_layer(outputs.size()), ir::convert(raw, DType::Float32));
    return outputs;
  }

  std::vector<LossTerm> loss(const NamedValues& outputs, const NamedValues& targets, Purpose) const override {
    return detector_->loss(raw_among(outputs), targets.at("truth"));
  }

  TrainingDefaults training_defaults() const override { return defaults_; }

  NamedValues summarize(const NamedValues& outputs, const NamedValues& targets, Purpose) const override {
    const auto [boxes, scores] = detector_->decode(raw_among(outputs));
    return {{"boxes", boxes}, {"scores", scores}, {"size", targets.at("size")}};
  }

  void tally(const Outcome& outcome, Tally& tally) const override {
    constexpr double kLeastScore = 0.001;
    for (size_t i = 0; i < outcome.batch.samples.size(); ++i) {
      const int64_t sample = outcome.batch.samples[i];
      const std::vector<Detection> detections = detections_in(outcome, i, kLeastScore);
      const Mistakes mistakes =
          tally_detections(detections, scenes_of(outcome).objects(sample), sample, classes_.count, tally);
      if (tally.gallery == nullptr) continue;
      tally.gallery->remark = "Those with the most objects missed and false boxes come first.";
      tally.gallery->offer(sample, static_cast<double>(mistakes.missed + mistakes.false_boxes),
                           [&] { return exhibit(outcome, sample, detections, mistakes); });
    }
  }

  void score(const Tally& tally, Score& score) const override {
    if (!score_detections(tally, classes_.names, score))
      reject("none of the {} images that are scored has a box; give more, such as a larger share to hold out",
             score.samples);
  }

  std::vector<Answer::Fields> decode(const Outcome& outcome) const override {
    std::vector<Answer::Fields> answers;
    for (size_t i = 0; i < outcome.batch.samples.size(); ++i) {
      Answer::List boxes;
      for (const auto& [box, label, score] : detections_in(outcome, i, least_score_)) {
        Answer::List corners;
        for (const double corner : {box.x0, box.y0, box.x1, box.y1}) corners.push_back({static_cast<float>(corner)});
        boxes.push_back(
            {Answer::Fields{{"class", class_answer(classes_.names, label)}, {"score", {score}}, {"box", {corners}}}});
      }
      answers.push_back({{"boxes", {boxes}}});
    }
    return answers;
  }

  std::vector<std::string> picture_folders() const override { return {""}; }

  std::vector<Drawing> draw(const Outcome& outcome, size_t position, const Answer::Fields&) const override {
    std::vector<data::CaptionedBox> boxes;
    for (const Detection& detection : detections_in(outcome, position, least_score_))
      boxes.push_back(captioned(detection));
    return {{data::with_boxes(scenes_of(outcome).images.at(outcome.batch.samples[position]), boxes)}};
  }

 private:
  static ir::Values raw_among(const NamedValues& outputs) {
    ir::Values raw;
    for (const auto& [name, value] : outputs) raw.push_back(value);
    return raw;
  }

  // In the pixels of the picture.
  std::vector<Detection> detections_in(const Outcome& outcome, size_t position, double least_score) const {
    const auto row = static_cast<int64_t>(position);
    for (const char* name : {"boxes", "scores"}) {
      const Array values = outcome.results.at(name).rows(row, 1);
      if (std::any_of(values.data<float>(), values.data<float>() + values.size(),
                      [](float x) { return std::isnan(x); }))
        fail("{}: the model's {} for its images are NaN, so its weights or their results are not finite",
             outcome.loader.table.source, name);
    }
    const Array& sizes = outcome.results.at("size");
    const data::Size size{sizes.get<int64_t>(2 * row), sizes.get<int64_t>(2 * row + 1)};
    const data::Placement placement = data::placement_of(size, scenes_of(outcome).preparation);
    const data::Box region = placement.region();
    std::vector<Detection> detections = select_detections(outcome.results.at("boxes"), outcome.results.at("scores"),
                                                          row, detector_->selection, least_score);
    for (Detection& detection : detections) {
      data::Box& box = detection.box;
      if (detector_->gives_shares) {
        box = {region.x0 + box.x0 * width_of(region), region.y0 + box.y0 * height_of(region),
               region.x0 + box.x1 * width_of(region), region.y0 + box.y1 * height_of(region)};
      }
      box = clipped(placement.to_picture(box), box_of(size));
    }
    std::erase_if(detections, [](const Detection& detection) { return area_of(detection.box) == 0; });
    return detections;
  }

  std::string caption_for(int64_t label) const {
    const bool has_name = !classes_.names.empty() && data::can_be_drawn(classes_.names[label]);
    return has_name ? classes_.names[label] : fmt::format("#{}", label);
  }

  data::CaptionedBox captioned(const Detection& detection) const {
    return {detection.box, detection.label, fmt::format("{} {:.2f}", caption_for(detection.label), detection.score)};
  }

  Exhibit exhibit(const Outcome& outcome, int64_t sample, const std::vector<Detection>& detections,
                  Mistakes mistakes) const {
    const data::Picture picture = scenes_of(outcome).images.at(sample);
    const data::Picture small = data::shrunk(picture, Exhibit::kLongestSide);
    const auto drawn = [&](std::vector<data::CaptionedBox> boxes) {
      const double scale = static_cast<double>(small.width) / static_cast<double>(picture.width);
      for (data::CaptionedBox& one : boxes)
        one.box = {one.box.x0 * scale, one.box.y0 * scale, one.box.x1 * scale, one.box.y1 * scale};
      return data::with_boxes(small, boxes);
    };
    std::vector<data::CaptionedBox> truth, found;
    for (const data::LabelledBox& object : scenes_of(outcome).objects(sample))
      truth.push_back({object.box, object.label, caption_for(object.label)});
    for (const Detection& detection : detections) {
      if (detection.score > kUsualScore) found.push_back(captioned(detection));
    }
    return Exhibit(outcome.loader, sample)
        .add("truth", drawn(truth))
        .add("prediction", drawn(found))
        .add("boxes",
             fmt::format("{} found, {} missed, {} false", mistakes.found, mistakes.missed, mistakes.false_boxes));
  }

  std::vector<std::string> layers_;
  std::unique_ptr<const Detector> detector_;
  ObjectClasses classes_;
  TrainingDefaults defaults_;
  double least_score_;
};

// A model may fail on blank pictures of a size that it does not expect, and then it is no detector that we know.
std::unique_ptr<Detector> known_detector(const model::Network& network, std::optional<Ending>& ending) {
  try {
    ending = Ending::of(network);
    return ending ? detector_at(*ending) : nullptr;
  } catch (const InputError&) {
    return nullptr;
  }
}

[[noreturn]] void refuse_head(const importer::ModelFile& file, const std::optional<Ending>& ending) {
  const auto listed = [](const std::vector<importer::Port>& ports) {
    std::vector<std::string> texts;
    texts.reserve(ports.size());
    for (const importer::Port& port : ports)
      texts.push_back(fmt::format("'{}' {}", port.name, model::declared_type(port)));
    return fmt::to_string(fmt::join(texts, ", "));
  };
  reject(
      "{}: it does not end as a detector that burnish knows (YOLOv5, YOLOv8 and later, YOLOX, PicoDet, DETR): it takes "
      "{}, and gives {}{}; `burnish run` gives its raw outputs",
      file.name(), listed(file.inputs()), listed(file.outputs()), ending ? " from " + ending->describe() : "");
}

void require_plain_options(const TaskOptions& options) {
  if (!options.loss.empty() || !options.loss_at.empty() || options.own_loss || options.label_smoothing != 0 ||
      !options.class_weights.empty() || options.balance_classes)
    reject("a detector trains with its family's own loss; leave out the options for the loss");
  if (options.min_score && !(*options.min_score >= 0 && *options.min_score <= 1))
    reject("the least score must be from 0 to 1, not {}", *options.min_score);
}

// Gives the weights that were rebuilt. The ending and the detector are then those of the new network.
std::vector<std::string> change_classes(Job& job, std::optional<Ending>& ending, std::unique_ptr<Detector>& detector,
                                        ObjectClasses& classes) {
  const ObjectClasses wanted = ObjectClasses::asked_for(job, required_boxes(job.table));
  const std::vector<int64_t> kept = wanted.places_among(classes);
  RebuiltDetector rebuilt = with_new_classes(*ending, *detector, kept, job.options.seed);
  job.network = std::move(rebuilt.network);
  detector = known_detector(job.network, ending);
  if (!detector || detector->classes != wanted.count) {
    reject(
        "{}: its tail counts the classes in a way that burnish cannot change; export it without NMS or other "
        "post-processing",
        job.network.file().name());
  }
  note(job.options.notes, fmt::format("the model had {} classes and now has {}, of which {} keep their weights",
                                      classes.count, wanted.count, wanted.count - std::ranges::count(kept, -1)));
  if (!wanted.names.empty() || wanted.count != classes.count) classes = wanted;
  classes.replace_in(job.network);
  return rebuilt.weights;
}

// Bins, centres, strides and anchors look like any other weights to the importer.
void fix_tail(Job& job, const Ending& ending) {
  const std::set<std::string> used = ending.sources_of(job.recipe.outputs);
  for (model::Parameter& parameter : job.network.parameters) {
    if (!parameter.info.trains || used.contains(parameter.info.name)) continue;
    parameter.info.trains = false;
    parameter.info.reason = "decodes boxes";
  }
}

void settle_pictures(Job& job, const Ending& ending, const Detector& detector, const ObjectClasses& classes) {
  const data::ResolvedPreparation resolved = preparation_for(job, detector);
  const data::Size canvas = resolved.preparation.canvas;
  const int64_t stride = std::ranges::max(ending.layers(), {}, &LastLayer::stride).stride;
  const Shape sides = picture_axes(job.network.file().inputs()[0]);
  if (stride > 0 && ((sides[2] < 0 && canvas.height % stride != 0) || (sides[3] < 0 && canvas.width % stride != 0)))
    reject("this model's image size must be a multiple of {}; give one such as --image-size {}", stride,
           round_up(canvas.width, stride));
  note(job.options.notes, fmt::format("{}: the images are {}", job.table.source, resolved.describe()));
  job.recipe.inputs.images = resolved.preparation;
  job.take_examples_from(load_scenes(job.table, Purpose::Predict, feed::Request::of(job.network), resolved.preparation,
                                     detector, classes));
  const DatasetOptions& options = job.table.options;
  if (job.purpose != Purpose::Train || options.no_augment || !options.augment.empty()) return;
  const data::SceneChanges changes = changes_for(options, detector, classes);
  const std::string others = changes.mosaic ? "mosaic,crop,colour" : "crop,colour";
  note(job.options.notes,
       changes.flip
           ? fmt::format("the images are augmented by {0},flip; where a mirror changes a class, as with arrows or "
                         "letters, give --augment {0}",
                         others)
           : fmt::format("the images are augmented by {}, and not flipped, as the classes tell left from right",
                         others));
}

std::string recognise_detect(Job& job) {
  if (!job.options.loss_at.empty() || job.options.own_loss) return {};
  std::optional<Ending> ending;
  if (const auto detector = known_detector(job.network, ending))
    return fmt::format("the model ends as {} does", detector->family);
  // COCO's files also hold the outlines that a model for masks learns from.
  const importer::Port* output = job.network.file().output_named(job.network.file().prediction());
  const bool gives_maps =
      output != nullptr && output->shape && output->shape->size() == 4 && (!ending || ending->layers().size() < 3);
  return boxes_in(job.table) != nullptr && !gives_maps ? "the data has boxes" : "";
}

std::unique_ptr<Task> make_detect(Job& job) {
  require_plain_options(job.options);
  std::optional<Ending> ending;
  std::unique_ptr<Detector> detector = known_detector(job.network, ending);
  if (!detector) refuse_head(job.network.file(), ending);
  ObjectClasses classes = ObjectClasses::of_model(job, detector->classes);
  std::vector<std::string> new_weights;
  if (job.options.wants_new_head()) new_weights = change_classes(job, ending, detector, classes);
  job.network_changed();
  job.recipe.loss = detector->loss_name;
  job.recipe.outputs.clear();
  for (const LastLayer& layer : ending->layers()) job.recipe.outputs.push_back(layer.output);
  TrainingDefaults defaults;
  if (job.purpose == Purpose::Train) {
    if (classes.adopt_names(required_boxes(job.table))) classes.replace_in(job.network);
    if (!classes.names.empty()) model::name_classes(job.network, classes.names);
    fix_tail(job, *ending);
    defaults = detector->training_defaults(*ending);
    for (const std::string& name : new_weights) defaults.rate_factors[name] = detector->new_layer_rate;
    defaults.new_weights = std::move(new_weights);
  }
  settle_pictures(job, *ending, *detector, classes);
  return std::make_unique<Detect>(job, std::move(detector), std::move(classes), std::move(defaults));
}

}  // namespace

TaskKind detect_task() { return {"detect", recognise_detect, make_detect}; }

}  // namespace burnish::tasks
