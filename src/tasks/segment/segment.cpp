#include <algorithm>
#include <cmath>
#include <numeric>

#include "burnish/detail/text.h"
#include "core/errors.h"
#include "graph/builder.h"
#include "ops/resampling.h"
#include "ops/softmax.h"
#include "ops/vectors.h"
#include "tasks/losses/criteria.h"
#include "tasks/losses/meaning.h"
#include "tasks/pixels/fresh_layers.h"
#include "tasks/segment/classes.h"
#include "tasks/segment/painting.h"
#include "tasks/segment/scores.h"

// A class for each pixel of a picture.
namespace burnish::tasks {
namespace {

constexpr std::string_view kLossWithDice = "dice-cross-entropy";

const data::Column* mask_column(const Job& job) {
  return picture_target(job, {"mask", "masks", "mask_path", "annotation", "segmentation", "boxes"});
}

// An output may be smaller by a stride. One that is smaller by a margin covers only the middle of the picture.
bool covers_picture(const ir::Value& scores, data::Size canvas) {
  const auto covers = [](int64_t length, int64_t side) {
    if (length < 2 || length >= side) return length > 1 && length % side == 0;
    for (int64_t stride = 2; stride <= 2 * side / length; ++stride) {
      if (length == side / stride || length == ceil_div(side, stride)) return true;
    }
    return false;
  };
  return covers(scores.dim(1), canvas.height) && covers(scores.dim(2), canvas.width);
}

bool gives_pixel_scores(const PictureJob& pictures, data::Size canvas, int64_t channel_axis) {
  const ir::Value output = pictures.output_for(canvas);
  return output && output.rank() == (channel_axis == 0 ? 3 : 4) &&
         covers_picture(with_channels_last(output, channel_axis), canvas);
}

std::string recognise_segment(Job& job) {
  if (job.options.own_loss || !PictureInput::of(job.network.file())) return {};
  const data::Column* masks = mask_column(job);
  const bool has_outlines = masks != nullptr && masks->as<data::Boxes>() != nullptr;
  if (masks != nullptr && !has_outlines) return masks->name == "target" ? "" : "the data has a mask for each image";
  if (!has_outlines && (job.purpose != Purpose::Predict || !job.targets.columns.empty())) return {};
  if (job.table.labelled_rows) {
    const data::Table labelled = job.table.labelled_rows();
    if (const data::Column* column = labelled.find("label"); column != nullptr && column->as<data::Images>() != nullptr)
      return "the data has masks";
  }
  const std::optional<PictureJob> pictures = PictureJob::of(job);
  const ir::Value output = pictures ? pictures->trial_output() : ir::Value();
  if (!output || output.rank() != 4) return {};
  const ir::Value scores = with_channels_last(output, pictures->channel_axis(output));
  const Meaning meaning = meaning_of(output);
  const bool are_classes =
      has_outlines || meaning == Meaning::Softmax || meaning == Meaning::LogProbabilities ||
      (scores.dim(3) == 1 ? meaning == Meaning::Sigmoids && pictures->input.channels == 3 : scores.dim(3) != 3);
  return are_classes && covers_picture(scores, pictures->trial_size())
             ? "the model gives scores of classes for each pixel"
             : "";
}

// The pictures' own size, where that is modest and the model takes it.
data::Size canvas_for(const PictureJob& pictures, int64_t channel_axis) {
  constexpr double kMostArea = 512 * 512;
  const data::Preparation& given = pictures.resolved.preparation;
  if (!given.follows_picture()) return given.canvas;
  const data::Size usual = given.target.area() > 0 ? given.target : pictures.pictures.usual_size();
  const double factor =
      given.target.area() > 0 ? 1 : std::min(std::sqrt(kMostArea / static_cast<double>(usual.area())), 1.0);
  data::Size canvas;
  for (const int64_t multiple : {1, 8, 16, 32, 64}) {
    const auto along = [&](int64_t side) {
      return data::rounded_to_multiple(factor * static_cast<double>(side), multiple, data::Rounding::Nearest);
    };
    canvas = {along(usual.height), along(usual.width)};
    if ((factor == 1 || multiple >= 32) && gives_pixel_scores(pictures, canvas, channel_axis)) break;
  }
  return canvas;
}

// A mask is of the whole picture, so nothing may be cropped away.
void settle_segmenters_input(PictureJob& pictures) {
  Job& job = pictures.job;
  const ir::Value trial = pictures.trial_output();
  const int64_t axis = trial ? pictures.channel_axis(trial) : 0;
  const data::Size canvas = canvas_for(pictures, axis);
  if (!gives_pixel_scores(pictures, canvas, axis)) {
    const ir::Value output = pictures.output_for(canvas);
    if (!output)
      reject("{}: it gives no scores for a picture of {}; give the size that it was exported at, with --image-size",
             job.network.file().name(), size_text(canvas));
    reject("{}: for a picture of {} it gives {}, where segment needs scores for all of its pixels, at any stride",
           job.network.file().name(), size_text(canvas), to_string(output.shape()));
  }
  data::Preparation& preparation = pictures.resolved.preparation;
  if (preparation.resize != data::Resize::Fit) preparation.resize = data::Resize::Stretch;
  preparation.target = preparation.canvas = canvas;
  preparation.centre_share = 0;
  preparation.shorter_side = preparation.longer_side = 0;
  preparation.size_multiple = 1;
  job.recipe.inputs.images = preparation;
  job.recipe.inputs.images->reduces_labels = false;  // the recipe has the masks' values instead
  note(job.options.notes, fmt::format("{}: the images are {}", job.table.source, pictures.resolved.describe()));
}

/// What a loader keeps for the tally and the pictures.
struct SegmentData {
  PictureColumn images;
  data::Preparation preparation;
  std::optional<PictureColumn> masks;
  MaskCoding coding;

  data::Mask truth(int64_t sample) const { return coding.classes_in(masks->mask(sample)); }
};

class Segment final : public Task {
 public:
  Segment(const PictureJob& pictures, MaskClasses classes)
      : Task(pictures.job.recipe.outputs),
        classes_(std::move(classes)),
        source_(pictures.job.table.source),
        defaults_(pixel_training_defaults(pictures.job.network)) {
    Job& job = pictures.job;
    const ir::Value output = pictures.trial_output();
    channel_axis_ = pictures.channel_axis(output);
    meaning_ = meaning_of(output);
    scores_apart_ = meaning_ == Meaning::Sigmoids || with_channels_last(output, channel_axis_).dim(3) == 1;
    const bool is_recorded = job.recorded && job.recorded->task == job.recipe.task && !job.recorded->loss.empty();
    job.recipe.loss = !job.options.loss.empty() ? job.options.loss
                      : is_recorded             ? job.recorded->loss
                                                : std::string(kLossWithDice);
    adds_dice_ = criterion_for(job.recipe.task, job.recipe.loss).name == kLossWithDice;
    if (job.purpose == Purpose::Predict) return;
    const MaskCoding coding =
        classes_.coding.for_masks(*classes_.census, *PictureColumn::of(*job.target(), job.table), classes_.advice);
    note_shares(job, classes_.pixel_counts(coding));
    weigh_classes(job.options, classes_.pixel_counts(coding));
    const DatasetOptions& reading = job.table.options;
    if (job.purpose != Purpose::Train || reading.no_augment || !reading.augment.empty()) return;
    const std::string obstacle = classes_.why_not_flipped();
    flips_ = obstacle.empty();
    note(job.options.notes, flips_ ? "images and masks are mirrored half of the time; --no-augment turns that off"
                                   : "images are not mirrored, since " + obstacle);
  }

  feed::Loader load(const data::Table& table, Purpose purpose, feed::Request request,
                    feed::InputRecipe& recipe) const override {
    constexpr int64_t kManyScores = 1 << 20;
    for (const std::string& decided : table.notes) note(request.notes, decided);
    request.notes = nullptr;
    const auto images = PictureColumn::input_in(table, request.targets);
    const auto masks = request.targets.size() == 1 ? PictureColumn::of(*request.targets[0], table) : std::nullopt;
    if (!images || (!masks && purpose != Purpose::Predict))
      reject("{}: segment needs the folders images and masks, and this holds {}", table.source, table.contents());
    data::Table inputs = table;
    std::erase_if(inputs.columns, [&](const data::Column& column) { return !images->is(column); });
    if (flips_ && purpose == Purpose::Train) inputs.options.augment = {"flip"};
    request.targets.clear();
    feed::Loader loader = feed::load_inputs(inputs, request, recipe).loader;
    loader.table = table;
    // The scores of a whole batch come to the host.
    if (purpose != Purpose::Train && recipe.images->canvas.area() * classes_.coding.classes() > kManyScores &&
        loader.most_samples == 0)
      loader.most_samples = 1;
    const auto context = std::make_shared<SegmentData>(*images, *recipe.images);
    loader.context = context;
    if (purpose == Purpose::Predict) return loader;

    const bool is_counted = classes_.census && table.source == source_ && masks->rows() == classes_.census->masks;
    context->masks = masks;
    context->coding =
        classes_.coding.for_masks(is_counted ? *classes_.census : MaskCensus::of(*masks, *images, request.threads),
                                  *masks, is_counted ? classes_.advice : ", or add masks with it to the training data");
    loader.add_target("classes", [context, threads = request.threads](feed::Batch& batch) {
      const data::Size canvas = context->preparation.canvas;
      const Array labels = batch.scratch.take({DType::Int32, {std::ssize(batch.samples), canvas.height, canvas.width}});
      feed::on_threads(threads, std::ssize(batch.samples), [&](int64_t i) {
        const data::Mask truth = context->truth(batch.samples[i]);
        if (truth.size() != batch.picture_sizes[i])
          reject("{}: it changed while it was in use; leave it as it is", context->masks->place_of(batch.samples[i]));
        data::write_mask(truth, batch.placements[i], feed::kIgnoredLabel, labels.data<int32_t>() + i * canvas.area());
      });
      return labels;
    });
    return loader;
  }

  NamedValues forward(model::Trace& model, const ir::Values& inputs) const override {
    const ir::Value scores = with_channels_last(Task::forward(model, inputs).at("output"), channel_axis_);
    return {{"logits", scores_apart_ ? as_binary_logits(scores, meaning_) : as_class_logits(scores, meaning_)}};
  }

  std::vector<LossTerm> loss(const NamedValues& outputs, const NamedValues& targets, Purpose purpose) const override {
    ir::Value logits = outputs.at("logits");
    const ir::Value labels = ir::expand_dims(ir::convert(targets.at("classes"), logits.dtype()), 3);
    for (const int64_t axis : {2, 1}) {
      if (logits.dim(axis) != labels.dim(axis)) logits = ir::resample_linear(logits, axis, labels.dim(axis), false);
    }
    const int64_t depth = logits.dim(3);
    std::vector<double> numbers(depth);
    std::iota(numbers.begin(), numbers.end(), depth == 1 ? 1 : 0);
    const ir::Value truth =
        ir::select(ir::equal(labels, ir::numbers({depth}, numbers, logits.dtype())), ir::scalar(1, logits.dtype()), 0);
    const ir::Value counts = ir::minimum(ir::relu(labels + 1), 1);  // 0 where void
    const ir::Value logs = scores_apart_ ? ir::Value() : ir::log_softmax(logits, -1);
    std::vector<LossTerm> terms{scores_apart_ ? binary_term(logits, truth, counts)
                                              : entropy_term(logs, truth, counts, purpose)};
    if (adds_dice_) terms.push_back(dice_term((scores_apart_ ? ir::sigmoid(logits) : ir::exp(logs)) * counts, truth));
    return terms;
  }

  TrainingDefaults training_defaults() const override { return defaults_; }

  NamedValues summarize(const NamedValues& outputs, const NamedValues&, Purpose) const override {
    return {{"logits", ir::convert(outputs.at("logits"), DType::Float32)}};
  }

  void tally(const Outcome& outcome, Tally& tally) const override {
    const SegmentData& data = data_of(outcome);
    const int64_t classes = classes_.coding.classes();
    tally.sums.resize(classes * classes);
    for (size_t i = 0; i < outcome.batch.samples.size(); ++i) {
      const int64_t sample = outcome.batch.samples[i];
      const data::Mask truth = data.truth(sample);
      const data::Mask predicted = mask_for(outcome, i, truth.size());
      PixelConfusion(tally.sums, classes).add(truth, predicted);
      if (tally.gallery != nullptr) offer(*tally.gallery, outcome, sample, truth, predicted);
    }
  }

  void score(const Tally& tally, Score& score) const override {
    std::vector<double> cells = tally.sums;
    PixelConfusion(cells, classes_.coding.classes()).score(classes_.names, score);
    score.confusion.assign(cells.begin(), cells.end());
  }

  std::vector<Answer::Fields> decode(const Outcome& outcome) const override {
    std::vector<Answer::Fields> answers;
    for (size_t i = 0; i < outcome.batch.samples.size(); ++i) {
      const data::Mask mask = mask_for(outcome, i, outcome.batch.picture_sizes[i]);
      std::vector<double> pixels(classes_.coding.classes());
      for (const int32_t label : mask.labels) ++pixels[label];
      Answer::Fields shares;
      for (size_t label = 0; label < pixels.size(); ++label) {
        const auto share = static_cast<float>(pixels[label] / static_cast<double>(mask.labels.size()));
        if (share > 0) shares.push_back({classes_.names[label], {share}});
      }
      answers.push_back({{"shares", {shares}}});
    }
    return answers;
  }

  std::vector<std::string> picture_folders() const override { return {"", "overlays"}; }

  std::vector<Drawing> draw(const Outcome& outcome, size_t position, const Answer::Fields&) const override {
    const data::Picture picture = data_of(outcome).images.picture(outcome.batch.samples[position]);
    const data::Mask mask = mask_for(outcome, position, picture.size());
    return {stored_mask(mask, classes_.coding), {overlaid(picture, mask, classes_.coding)}};
  }

 private:
  static const SegmentData& data_of(const Outcome& outcome) {
    return *static_cast<const SegmentData*>(outcome.loader.context.get());
  }

  static LossTerm binary_term(const ir::Value& logits, const ir::Value& truth, const ir::Value& counts) {
    return {"cross-entropy", ir::sum(ir::binary_cross_entropy_with_logits(logits, truth) * counts),
            ir::sum(counts) * static_cast<double>(logits.dim(3))};
  }

  // PyTorch's, written with products, which fuse where a gather of each pixel's class would not.
  LossTerm entropy_term(const ir::Value& logs, const ir::Value& truth, const ir::Value& counts, Purpose purpose) const {
    if (purpose != Purpose::Train || (weights_.empty() && smoothing_ == 0))
      return {"cross-entropy", -ir::sum(ir::scale(truth, logs)), ir::sum(counts)};
    const int64_t depth = logs.dim(3);
    const ir::Value weights =
        weights_.empty() ? ir::scalar(1, logs.dtype()) : ir::numbers({depth}, weights_, logs.dtype());
    const ir::Value smoothed = truth * (1 - smoothing_) + counts * (smoothing_ / static_cast<double>(depth));
    return {"cross-entropy", -ir::sum(ir::scale(smoothed * weights, logs)), ir::sum(truth * weights)};
  }

  // For each class that an image has, so that the sum over images is the same however they are batched.
  static LossTerm dice_term(const ir::Value& probabilities, const ir::Value& truth) {
    const ir::Value truly = ir::sum(truth, {1, 2});
    const ir::Value dice =
        (2 * ir::sum(probabilities * truth, {1, 2}) + 1) / (ir::sum(probabilities, {1, 2}) + truly + 1);
    const ir::Value is_present = ir::minimum(truly, 1);
    return {"dice", ir::sum((1 - dice) * is_present), ir::sum(is_present), 1};
  }

  static data::Mask mask_for(const Outcome& outcome, size_t position, data::Size size) {
    const SegmentData& data = data_of(outcome);
    const Array& all = outcome.results.at("logits");
    const Array logits =
        all.rows(static_cast<int64_t>(position), 1).reshaped({all.shape().begin() + 1, all.shape().end()});
    if (std::ranges::any_of(std::span(logits.data<float>(), logits.size()),
                            [](float logit) { return std::isnan(logit); }))
      fail("{}: the model's scores for it are NaN", data.images.place_of(outcome.batch.samples[position]));
    return best_classes(logits, data::placement_of(size, data.preparation), size);
  }

  void offer(Gallery& gallery, const Outcome& outcome, int64_t sample, const data::Mask& truth,
             const data::Mask& predicted) const {
    gallery.remark = "The lowest mean IoU first. Void pixels are white.";
    std::vector<double> cells(classes_.coding.classes() * classes_.coding.classes());
    const PixelConfusion confusion(cells, classes_.coding.classes());
    confusion.add(truth, predicted);
    Score own;
    confusion.score(classes_.names, own);
    if (own.metrics.empty()) return;
    gallery.offer(sample, -own.metrics.at("miou"), [&] {
      const data::Picture picture = data::shrunk(data_of(outcome).images.picture(sample), Exhibit::kLongestSide);
      return Exhibit(outcome.loader, sample)
          .add("input", picture)
          .add("truth", overlaid(picture, truth, classes_.coding))
          .add("predicted", overlaid(picture, predicted, classes_.coding))
          .add("miou", fmt::format("{:.4f}", own.metrics.at("miou")));
    });
  }

  void note_shares(const Job& job, const std::vector<double>& pixels) const {
    constexpr size_t kMostListed = 24;
    double all = 0;
    for (const auto& [value, total] : classes_.census->values) all += total.pixels;
    std::vector<std::string> shares;
    for (size_t i = 0; i < pixels.size(); ++i) {
      if (pixels[i] > 0) shares.push_back(fmt::format("{} {:.3g}%", classes_.names[i], 100 * pixels[i] / all));
    }
    const double voids = all - std::reduce(pixels.begin(), pixels.end());
    note(job.options.notes,
         fmt::format(
             "{}: {} images have a mask, and {} of those are empty{}; the classes' shares of the pixels are {}{}",
             job.table.source, classes_.census->masks, classes_.census->empty_masks,
             classes_.census->is_blurred ? "; grey edges go to the nearer of 0 and 255" : "",
             detail::first_few(shares, kMostListed),
             voids > 0 ? fmt::format("; {:.3g}% are void", 100 * voids / all) : ""));
  }

  void weigh_classes(const TaskOptions& options, const std::vector<double>& pixels) {
    smoothing_ = options.label_smoothing;
    weights_ = options.class_weights;
    if (scores_apart_ && (smoothing_ != 0 || !weights_.empty() || options.balance_classes))
      reject("class weights and label smoothing need a softmax over two outputs or more; leave them out");
    if (options.balance_classes) {
      const auto present = static_cast<double>(std::ssize(pixels) - std::ranges::count(pixels, 0.0));
      const double share = std::reduce(pixels.begin(), pixels.end()) / present;
      weights_.clear();
      for (const double count : pixels) weights_.push_back(count > 0 ? share / count : 0);
    }
    const auto is_weight = [](double weight) { return std::isfinite(weight) && weight >= 0; };
    if (!weights_.empty() && (weights_.size() != pixels.size() || !std::ranges::all_of(weights_, is_weight) ||
                              std::ranges::max(weights_) == 0))
      reject("give a weight for each of the {} classes: zero or more, and not all zero", pixels.size());
  }

  MaskClasses classes_;
  std::string source_;  // of the census
  TrainingDefaults defaults_;
  int64_t channel_axis_ = 1;
  Meaning meaning_ = Meaning::Logits;
  bool scores_apart_ = false;  // each has a sigmoid of its own
  bool adds_dice_ = true;
  bool flips_ = false;
  double smoothing_ = 0;
  std::vector<double> weights_;
};

std::unique_ptr<Task> make_segment(Job& job) {
  const data::Column* masks = mask_column(job);
  job.targets.columns = masks != nullptr ? feed::Columns{masks} : feed::Columns();
  PictureJob pictures = PictureJob::required(job, "the folders images and masks, or COCO's outlines");
  settle_segmenters_input(pictures);
  MaskClasses classes = MaskClasses::settle(pictures);
  standardize_fresh_layers(job);
  return std::make_unique<Segment>(pictures, std::move(classes));
}

}  // namespace

TaskKind segment_task() { return {"segment", recognise_segment, make_segment}; }

}  // namespace burnish::tasks
