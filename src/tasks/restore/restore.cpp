#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "graph/builder.h"
#include "tasks/losses/criteria.h"
#include "tasks/losses/meaning.h"
#include "tasks/restore/tiles.h"

// A better picture from a worse one: denoised, sharpened or enlarged.
namespace burnish::tasks {
namespace {

constexpr const char* kOutputRangeSetting = "output_range";

// How many times larger the output is than a picture of this size. Zero if it is no such picture.
int64_t scale_at(const PictureJob& pictures, data::Size size, int64_t channel_axis) {
  const ir::Value output = pictures.output_for(size);
  if (!output || output.rank() != (channel_axis == 0 ? 3 : 4)) return 0;
  const ir::Value levels = with_channels_last(output, channel_axis);
  const int64_t scale = levels.dim(1) / size.height;
  const bool is_picture = levels.dim(3) == 1 || levels.dim(3) == 3;
  return is_picture && levels.dim(1) == scale * size.height && levels.dim(2) == scale * size.width ? scale : 0;
}

std::string recognise_restore(Job& job) {
  if (job.options.own_loss || !PictureInput::of(job.network.file())) return {};
  if (const data::Column* targets = picture_target(job, {"target"});
      targets != nullptr && targets->as<data::Boxes>() == nullptr)
    return "the data has a target picture for each image";
  if (job.purpose != Purpose::Predict || !job.targets.columns.empty()) return {};
  const std::optional<PictureJob> pictures = PictureJob::of(job);
  const ir::Value output = pictures ? pictures->trial_output() : ir::Value();
  const int64_t scale = output ? scale_at(*pictures, pictures->trial_size(), pictures->channel_axis(output)) : 0;
  if (scale == 1 && !(job.table.labelled_rows && job.table.labelled_rows().find("target") != nullptr))
    reject(
        "{}: its output could be a picture or the scores of a mask; say which, with --task restore or --task segment",
        job.network.file().name());
  return scale == 0 ? "" : "the model gives a picture for each image";
}

// A model that halves its picture a few times gives back only sizes that can be halved so.
int64_t multiple_taken(const PictureJob& pictures, const Restorer& restorer) {
  constexpr int64_t kLargestMultiple = 64;
  const data::Size fixed = pictures.input.size;
  for (int64_t multiple = 1; multiple <= kLargestMultiple; multiple *= 2) {
    const auto takes = [&](int64_t side) {
      const data::Size size{fixed.height > 0 ? fixed.height : side, fixed.width > 0 ? fixed.width : side};
      return scale_at(pictures, size, restorer.channel_axis) == restorer.scale;
    };
    if (takes(2 * kLargestMultiple + multiple) && takes(2 * kLargestMultiple + 3 * multiple)) return multiple;
  }
  return 0;
}

data::Size crop_for(const PictureJob& pictures, const Restorer& restorer) {
  constexpr int64_t kUsualSide = 64, kSideToEnlarge = 48, kLeastMultiples = 8;
  if (!pictures.resolved.preparation.follows_picture()) return pictures.resolved.preparation.canvas;
  const int64_t side = std::max(restorer.scale > 1 ? kSideToEnlarge : kUsualSide, kLeastMultiples * restorer.multiple);
  const auto along = [&](int64_t length) {
    return data::rounded_to_multiple(static_cast<double>(std::min(length, side)), restorer.multiple,
                                     data::Rounding::Down);
  };
  const data::Size usual = pictures.pictures.usual_size();
  return {along(usual.height), along(usual.width)};
}

// A model that scales its pixels down in the graph may not scale them up again.
bool gives_shares(const PictureJob& pictures, const Restorer& restorer) {
  constexpr double kMostShare = 4;
  Job& job = pictures.job;
  if (const std::string recorded = job.recorded_setting("restore", kOutputRangeSetting); !recorded.empty())
    return recorded == "unit";
  if (is_probability(meaning_of(pictures.trial_output()))) return true;
  if (restorer.preparation.scale != 1 || !feed::Request::of(job.network).pixel_factor) return false;
  const model::Session session(job.network);
  const Array grey =
      Array::zeros({restorer.input.dtype, restorer.input.shape_for(restorer.batch, restorer.preparation.canvas)});
  for (int64_t i = 0; i < grey.size(); ++i) grey.set(i, 128.0);
  Arrays results;
  session.run(session.compile([&](model::Trace& model, const ir::Values& inputs) {
    return ir::Values{output_of(model, restorer.outputs, inputs)};
  }),
              {grey}, results);
  return std::ranges::max(results[0].to_vector<double>()) < kMostShare;
}

Restorer settle_restorer(const PictureJob& pictures) {
  Job& job = pictures.job;
  const ir::Value output = pictures.trial_output();
  if (!output)
    reject("{}: it gives no picture for one of {}; give the size that it was exported at, with --image-size",
           job.network.file().name(), size_text(pictures.trial_size()));
  Restorer restorer{.input = pictures.input,
                    .preparation = pictures.resolved.preparation,
                    .batch = std::max<int64_t>(job.network.fixed_batch(), 1),
                    .outputs = job.recipe.outputs,
                    .channel_axis = pictures.channel_axis(output)};
  restorer.scale = scale_at(pictures, pictures.trial_size(), restorer.channel_axis);
  if (restorer.scale == 0)
    reject(
        "{}: for a picture of {} it gives {}, where restore needs one of 1 or 3 channels, of that size or a whole "
        "multiple of it",
        job.network.file().name(), size_text(pictures.trial_size()), to_string(output.shape()));
  restorer.channels = with_channels_last(output, restorer.channel_axis).dim(3);
  restorer.multiple = multiple_taken(pictures, restorer);
  if (restorer.multiple == 0) {  // the export baked its size in
    restorer.input.size = pictures.trial_size();
    restorer.multiple = 1;
  }
  data::Preparation& preparation = restorer.preparation;
  preparation.canvas = restorer.input.size.height > 0 && restorer.input.size.width > 0 ? restorer.input.size
                                                                                       : crop_for(pictures, restorer);
  preparation.resize = data::Resize::None;
  preparation.target = {};
  preparation.centre_share = 0;
  preparation.shorter_side = preparation.longer_side = 0;
  preparation.size_multiple = 1;
  preparation.anchor = data::Anchor::TopLeft;
  preparation.padding = data::Padding::Mirror;
  restorer.gives_shares = gives_shares(pictures, restorer);
  job.recipe.inputs.images = preparation;
  job.recipe.settings[kOutputRangeSetting] = restorer.gives_shares ? "unit" : "input";
  return restorer;
}

struct PictureErrors {
  double absolute = 0, squared = 0;  // means, with white as 1

  // Equal pictures would have an infinite one.
  double psnr() const { return -10 * std::log10(std::max(squared, 1e-10)); }
};

// Over the first one's pixels, of which the truth may have a few more.
PictureErrors errors_between(const data::Picture& picture, const data::Picture& truth) {
  const auto level = [](const data::Picture& one, int64_t y, int64_t x, int64_t channel) {
    const int64_t i = x * one.channels + (one.channels == 1 ? 0 : channel);
    return one.is_deep ? one.row<uint16_t>(y)[i] * (1.0 / UINT16_MAX) : one.row(y)[i] * (1.0 / UINT8_MAX);
  };
  const int64_t depth = std::max(picture.channels, truth.channels);
  PictureErrors sums;
  for (int64_t y = 0; y < picture.height; ++y) {
    for (int64_t x = 0; x < picture.width; ++x) {
      for (int64_t channel = 0; channel < depth; ++channel) {
        const double error = level(picture, y, x, channel) - level(truth, y, x, channel);
        sums.absolute += std::abs(error);
        sums.squared += error * error;
      }
    }
  }
  const auto count = static_cast<double>(picture.size().area() * depth);
  return {sums.absolute / count, sums.squared / count};
}

data::Picture with_at_most(int64_t channels, data::Picture picture) {
  return picture.channels > channels ? data::in_grey(picture) : std::move(picture);
}

/// A data set's pictures, and the collator that cuts the same windows from each image and its target.
struct PicturePairs {
  Restorer restorer;
  PictureColumn images;
  std::optional<PictureColumn> targets;
  int64_t crops = 1;  // from each pair, since decoding a large one costs more than a step on one crop
  bool flips = false;
  int threads = 1;

  void require_fit(int64_t row) const {
    const data::Size size = images.size(row), found = targets->size(row);
    const int64_t scale = restorer.scale;
    if (found.height / scale != size.height || found.width / scale != size.width)
      reject("{}: it has {}, but from the {} of {} the model makes {}; give targets of that size",
             targets->place_of(row), size_text(found), size_text(size), images.place_of(row),
             size_text({size.height * scale, size.width * scale}));
  }

  data::Picture truth(int64_t row) const { return with_at_most(restorer.channels, targets->picture(row)); }

  void collate(feed::Batch& batch, const std::optional<feed::Augmentation>& augmentation) const {
    const data::Size crop = restorer.preparation.canvas;
    const int64_t scale = restorer.scale, count = std::ssize(batch.samples) * crops;
    const data::Size large{crop.height * scale, crop.width * scale};
    const data::Preparation plain{
        .channels = restorer.channels, .padding = data::Padding::Mirror, .mean = {0, 0, 0}, .deviation = {1, 1, 1}};
    const Array inputs = batch.scratch.take({DType::Float32, restorer.input.shape_for(count, crop)});
    const Array wanted = batch.scratch.take({DType::Float32, {count, large.height, large.width, restorer.channels}});
    feed::on_threads(threads, std::ssize(batch.samples), [&](int64_t i) {
      const int64_t row = batch.samples[i];
      const data::Picture picture = with_at_most(restorer.input.channels, images.picture(row));
      const data::Picture target = targets ? truth(row) : data::Picture();
      if (targets && (target.height / scale != picture.height || target.width / scale != picture.width))
        reject("{}: it changed while it was in use; leave it as it is", targets->place_of(row));
      data::Draws draws(augmentation ? augmentation->seed : 0, augmentation ? augmentation->epoch : 0, row);
      const auto corner = [&](int64_t room) {
        return static_cast<int64_t>(draws.between(0, static_cast<double>(std::max<int64_t>(room, 0) + 1)));
      };
      for (int64_t place = i * crops; place < (i + 1) * crops; ++place) {
        const int64_t top = corner(picture.height - crop.height), left = corner(picture.width - crop.width);
        data::Placement from = window_on(picture.size(), top, left, crop);
        data::Placement to =
            window_on({picture.height * scale, picture.width * scale}, top * scale, left * scale, large);
        from.mirrors = to.mirrors = draws.between(0, 1) < 0.5 && flips && augmentation;
        data::write_picture(picture, from, restorer.preparation, restorer.input.layout,
                            inputs.rows(place, 1).data<float>());
        if (targets)
          data::write_picture(target, to, plain, data::PixelLayout::ChannelsLast, wanted.rows(place, 1).data<float>());
      }
    });
    batch.inputs[0] = batch.scratch.convert(inputs, restorer.input.dtype);
    if (targets) batch.targets.push_back(wanted);
  }

  data::Picture restored(const model::Session& session, const data::Picture& picture, int64_t row) const {
    std::optional<data::Picture> result = restorer.restore(session, picture);
    if (!result) fail("{}: the model gives NaN for it", images.place_of(row));
    return std::move(*result);
  }
};

class Restore final : public Task {
 public:
  explicit Restore(const PictureJob& pictures)
      : Task(pictures.job.recipe.outputs),
        restorer_(settle_restorer(pictures)),
        defaults_(pixel_training_defaults(pictures.job.network)) {
    constexpr int64_t kMostCrops = 16, kLeastPairs = 2;
    Job& job = pictures.job;
    const TaskOptions& options = job.options;
    if (options.wants_new_head() || options.label_smoothing != 0 || !options.class_weights.empty() ||
        options.balance_classes)
      reject("restore has no classes; leave out the options for those");
    const bool is_recorded = job.recorded && job.recorded->task == job.recipe.task && !job.recorded->loss.empty();
    job.recipe.loss = !options.loss.empty() ? options.loss : is_recorded ? job.recorded->loss : "mse";
    criterion_ = &criterion_for(job.recipe.task, job.recipe.loss);
    const data::Size crop = restorer_.preparation.canvas;
    crops_ = std::clamp<int64_t>(ceil_div(pictures.pictures.usual_size().area(), crop.area()), 1, kMostCrops);
    defaults_.batch_size = std::max(defaults_.batch_size / crops_, kLeastPairs);

    data::ResolvedPreparation shown{restorer_.preparation, pictures.resolved.origin};
    shown.preparation.canvas = {};
    note(options.notes,
         fmt::format("{}: the images are {}{}{}", job.table.source, shown.describe(),
                     restorer_.input.channels == 1 ? "; the model takes them in grey" : "",
                     restorer_.scale > 1 ? fmt::format("; it enlarges them {} times", restorer_.scale) : ""));
  }

  feed::Loader load(const data::Table& table, Purpose purpose, feed::Request request,
                    feed::InputRecipe&) const override {
    for (const std::string& decided : table.notes) note(request.notes, decided);
    const auto images = PictureColumn::input_in(table, request.targets);
    const auto targets = request.targets.size() == 1 ? PictureColumn::of(*request.targets[0], table) : std::nullopt;
    if (!images || (!targets && purpose != Purpose::Predict))
      reject("{}: restore needs the folders inputs and targets, and this holds {}", table.source, table.contents());
    const auto pairs =
        std::make_shared<const PicturePairs>(restorer_, *images, purpose == Purpose::Predict ? std::nullopt : targets,
                                             purpose == Purpose::Train && request.fixed_batch == 0 ? crops_ : 1,
                                             data::augmentations_named(table.options.augment).flips, request.threads);
    feed::Loader loader{.table = table,
                        .input_count = 1,
                        .most_samples = request.fixed_batch,
                        .is_augmented = purpose == Purpose::Train,
                        .streams = true,
                        .file_of = images->images().file,
                        .context = pairs,
                        .samples = images->rows()};
    loader.collators.emplace_back(std::bind_front(&PicturePairs::collate, pairs));
    if (purpose == Purpose::Predict) return loader;
    feed::on_threads(request.threads, images->rows(), [&](int64_t row) { pairs->require_fit(row); });
    loader.target_names = {"picture"};
    loader.check = [pairs](int64_t row) {
      pairs->images.picture(row);
      pairs->targets->picture(row);
    };
    if (purpose == Purpose::Train)
      note(request.notes, fmt::format("an epoch trains on {} random crop{} of {} from each image", pairs->crops,
                                      pairs->crops == 1 ? "" : "s", size_text(restorer_.preparation.canvas)));
    return loader;
  }

  NamedValues forward(model::Trace& model, const ir::Values& inputs) const override {
    return {{"picture", restorer_.restored(model, inputs)}};
  }

  std::vector<LossTerm> loss(const NamedValues& outputs, const NamedValues& targets, Purpose) const override {
    const ir::Losses losses = criterion_->apply(outputs.at("picture"), targets.at("picture"), {});
    return {{std::string(criterion_->name), ir::sum(losses.each), losses.count}};
  }

  TrainingDefaults training_defaults() const override { return defaults_; }

  NamedValues summarize(const NamedValues&, const NamedValues&, Purpose) const override { return {}; }

  // A score is of whole pictures, as `predict` writes them, and not of the batch's crops.
  void tally(const Outcome& outcome, Tally& tally) const override {
    const PicturePairs& pairs = pairs_of(outcome);
    tally.sums.resize(kSums);
    for (const int64_t sample : outcome.batch.samples) {
      const data::Picture picture = with_at_most(restorer_.input.channels, pairs.images.picture(sample));
      const data::Picture truth = pairs.truth(sample), result = pairs.restored(outcome.session, picture, sample);
      const data::Picture enlarged =
          data::resized(picture, {0, picture.height, result.height, 0, result.height},
                        {0, picture.width, result.width, 0, result.width}, data::Filter::Bicubic, true);
      const PictureErrors errors = errors_between(result, truth);
      tally.sums[kPictures] += 1;
      tally.sums[kPsnr] += errors.psnr();
      tally.sums[kLoss] += criterion_->name == "l1" ? errors.absolute : errors.squared;
      tally.sums[kInputsPsnr] += errors_between(enlarged, truth).psnr();
      if (tally.gallery == nullptr) continue;
      tally.gallery->remark = "The lowest PSNR first. Of a large picture, the middle is shown.";
      tally.gallery->offer(sample, -errors.psnr(), [&] {
        return Exhibit(outcome.loader, sample)
            .add("input", middle_of(enlarged, result.size()))
            .add("truth", middle_of(truth, result.size()))
            .add("predicted", middle_of(result, result.size()))
            .add("psnr", fmt::format("{:.2f} dB", errors.psnr()));
      });
    }
  }

  void score(const Tally& tally, Score& score) const override {
    score.loss = tally.sums[kLoss] / tally.sums[kPictures];
    score.metrics["psnr"] = tally.sums[kPsnr] / tally.sums[kPictures];
    score.main_metric = "psnr";
    score.baseline_name = restorer_.scale > 1 ? "bicubic enlargement" : "the input itself";
    score.baseline["psnr"] = tally.sums[kInputsPsnr] / tally.sums[kPictures];
  }

  std::vector<Answer::Fields> decode(const Outcome& outcome) const override {
    std::vector<Answer::Fields> answers;
    for (const int64_t sample : outcome.batch.samples) {
      const data::Size size = pairs_of(outcome).images.size(sample);
      answers.push_back({{"width", {size.width * restorer_.scale}}, {"height", {size.height * restorer_.scale}}});
    }
    return answers;
  }

  std::vector<std::string> picture_folders() const override { return {""}; }

  std::vector<Drawing> draw(const Outcome& outcome, size_t position, const Answer::Fields&) const override {
    const PicturePairs& pairs = pairs_of(outcome);
    const int64_t sample = outcome.batch.samples[position];
    return {{pairs.restored(outcome.session, pairs.images.picture(sample), sample)}};
  }

 private:
  enum Sum : uint8_t { kPictures, kPsnr, kLoss, kInputsPsnr, kSums };

  static const PicturePairs& pairs_of(const Outcome& outcome) {
    return *static_cast<const PicturePairs*>(outcome.loader.context.get());
  }

  // Shrinking would hide the noise and the blur that are to be judged.
  static data::Picture middle_of(const data::Picture& picture, data::Size size) {
    const data::Size shown{std::min(size.height, Exhibit::kLongestSide), std::min(size.width, Exhibit::kLongestSide)};
    const data::Placement middle =
        window_on(size, (size.height - shown.height) / 2, (size.width - shown.width) / 2, shown);
    return data::resized(picture, middle.vertical, middle.horizontal, data::Filter::Nearest, true);
  }

  Restorer restorer_;
  TrainingDefaults defaults_;
  const Criterion* criterion_ = nullptr;
  int64_t crops_ = 1;
};

std::unique_ptr<Task> make_restore(Job& job) {
  const data::Column* targets = picture_target(job, {"target"});
  job.targets.columns = targets != nullptr ? feed::Columns{targets} : feed::Columns();
  return std::make_unique<Restore>(PictureJob::required(job, "the folders inputs and targets"));
}

}  // namespace

TaskKind restore_task() { return {"restore", recognise_restore, make_restore}; }

}  // namespace burnish::tasks
