#include "feed/audio_inputs.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "core/errors.h"
#include "data/audio/files.h"
#include "model/ports.h"

namespace burnish::feed {
namespace {

bool is_frame_mask(const importer::Port& port) {
  return port.name.find("mask") != std::string::npos && (!port.shape || port.shape->size() == 2);
}

double seconds_of(int64_t samples, int64_t rate) { return static_cast<double>(samples) / static_cast<double>(rate); }

}  // namespace

std::optional<data::Column> recordings_for(const data::Table& table, const Request& request) {
  constexpr int64_t kFewestSamples = 128;
  const importer::ModelFile& file = *request.file;
  if (file.inputs().empty()) return std::nullopt;
  const importer::Port& first = file.inputs()[0];
  const data::Column* named = table.find(first.name);
  const Shape shape = first.shape.value_or(Shape{-1, -1});
  // A table of features often says which file each row was made from.
  const bool may_be_named = token_port(file) == nullptr && (named == nullptr || named->as<data::Dense>() == nullptr) &&
                            (shape.size() == 3 || (shape.size() == 2 && (shape[1] < 0 || shape[1] >= kFewestSamples)));
  for (const data::Column& column : table.columns) {
    if (std::ranges::count(request.targets, &column) > 0 || (!may_be_named && column.as<data::Audio>() == nullptr))
      continue;
    if (const auto audio = data::audio_in(column, table.source))
      return data::Column{column.name, column.place, *audio, column.line};
  }
  return std::nullopt;
}

Recordings::Recordings(data::Column column, int64_t rate, const Request& request)
    : column_(std::move(column)), rate_(rate) {
  std::vector<int64_t> lengths(column_.rows());
  std::atomic<int64_t> resampled = 0, mixed = 0;
  on_threads(request.threads, column_.rows(), [&](int64_t row) {
    const data::SoundHeader header = data::read_sound_header(source(row));
    lengths[row] = header.length_at(rate);
    resampled += header.rate != rate ? 1 : 0;
    mixed += header.channels > 1 ? 1 : 0;
  });
  lengths_ = std::make_shared<const std::vector<int64_t>>(std::move(lengths));
  if (resampled > 0)
    note(request.notes,
         fmt::format("{}: {} of the recordings are resampled to {} Hz", column_.place, resampled.load(), rate));
  if (mixed > 0)
    note(request.notes,
         fmt::format("{}: {} of the recordings are mixed down to one channel", column_.place, mixed.load()));
}

std::vector<int64_t> Recordings::longer_than(int64_t samples) const {
  std::vector<int64_t> rows = all_axes(column_.rows());
  std::erase_if(rows, [&](int64_t row) { return length(row) <= samples; });
  return rows;
}

std::string Recordings::listed(const std::vector<int64_t>& rows) const {
  constexpr size_t kShown = 8;
  std::string text;
  for (const int64_t row : std::span(rows).first(std::min(rows.size(), kShown)))
    text +=
        fmt::format("{}{} ({:.1f} s)", text.empty() ? "" : ", ", column_.place_of(row), seconds_of(length(row), rate_));
  return rows.size() > kShown ? fmt::format("{} and {} more", text, rows.size() - kShown) : text;
}

Loader Recordings::loader(const data::Table& table) const {
  Loader loader{.table = table, .streams = true, .file_of = column_.as<data::Audio>()->file, .samples = column_.rows()};
  if (column_.rows() == 0) loader.samples = column_.place + ": it has no rows; give at least one sample";
  loader.check = [at = column_.as<data::Audio>()->at](int64_t sample) { data::check_sound(at(sample)); };
  return loader;
}

int64_t bucket_of(int64_t length) {
  return round_up(length,
                  std::max<int64_t>(static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(length))) / 4, 1));
}

void require_no_image_options(const data::Table& table) {
  DatasetOptions options = table.options;
  options.augment.clear();
  if (data::has_image_options(options))
    reject("{}: it holds sound, and the image options need images; leave them out", table.source);
}

AudioInputs::AudioInputs(const data::Table& table, const Request& request, InputRecipe& recipe)
    : ports_(request.file->inputs()),
      augmentations_(data::AudioAugmentations::named(table.options.augment)),
      fixed_batch_(request.fixed_batch),
      threads_(request.threads) {
  require_no_image_options(table);
  if (ports_.size() == 2 && is_frame_mask(ports_[0]) != is_frame_mask(ports_[1])) {
    mask_ = is_frame_mask(ports_[0]) ? 0 : 1;
    position_ = 1 - *mask_;
  }
  if (ports_.size() != (mask_ ? 2 : 1) || !is_float(ports_[position_].dtype)) {
    reject(
        "{}: it holds sound, which gives a model one input and its mask, but {} takes {}; give arrays of those names",
        table.source, request.file->name(), model::names_of(ports_));
  }
  DatasetOptions options = table.options;
  options.model = request.model_path_for(table);
  features_ = data::resolve_audio_features(
      {request.file->name(), ports_[position_].name, ports_[position_].shape, request.file->metadata(), recipe.audio},
      options);
  recipe.audio = features_;
  note(request.notes, fmt::format("{}: the model is fed {}", table.source, features_.describe()));
}

// wav2vec2's first frame takes 25 ms, and it fails on less.
int64_t AudioInputs::positions_of(int64_t samples) const {
  return features_.positions_of(std::max(samples, features_.rate / 40));
}

void AudioInputs::collate(std::span<data::Sound> clips, const std::optional<Augmentation>& augmentation,
                          Batch& batch) const {
  int64_t length = 0;
  for (const data::Sound& clip : clips) length = std::max(length, positions_of(std::ssize(clip)));
  if (mask_ || augmentation) length = bucket_of(length);
  if (features_.positions > 0) length = features_.positions;
  const int64_t count = std::ssize(clips);
  const importer::Port& port = ports_[position_];
  Shape shape = features_.shape_for(length);
  shape.insert(shape.begin(), port.shape ? port.shape->size() - shape.size() : 1, 1);
  shape[0] = count;
  const Array values = batch.scratch.take({DType::Float32, shape});
  on_threads(threads_, count, [&](int64_t i) {
    float* row = values.data<float>() + i * (values.size() / count);
    if (!augmentation || !augmentations_.any()) return data::write_features(clips[i], features_, length, row);
    data::Draws draws(augmentation->seed, augmentation->epoch, batch.samples[i]);
    augmentations_.change(clips[i], features_.rate, draws);
    data::write_features(clips[i], features_, length, row);
    augmentations_.hide(row, features_, features_.positions_of(std::ssize(clips[i])), length, draws);
  });
  batch.inputs.resize(std::max(batch.inputs.size(), ports_.size()));
  batch.inputs[position_] = batch.scratch.convert(values, port.dtype);
  if (!mask_) return;
  const Array mask = batch.scratch.take({DType::Int64, {count, length}});
  for (int64_t i = 0; i < count; ++i) {
    int64_t* row = mask.data<int64_t>() + i * length;
    std::fill(std::fill_n(row, std::min(positions_of(std::ssize(clips[i])), length), 1), row + length, 0);
  }
  batch.inputs[*mask_] = batch.scratch.convert(mask, ports_[*mask_].dtype);
}

Loader AudioInputs::loader(const data::Table& table, const Recordings& recordings, int64_t most_samples) const {
  Loader loader = recordings.loader(table);
  loader.input_count = ports_.size();
  loader.most_samples = fixed_batch_;
  loader.is_augmented = augmentations_.any();
  if (features_.positions == 0) {
    loader.length_of = [inputs = *this, recordings, most_samples](int64_t sample) {
      return bucket_of(inputs.positions_of(std::min(recordings.length(sample), most_samples)));
    };
    // With no mask, padding reaches every frame. So a batch holds clips of one bucket, and none gets much.
    loader.may_pad = mask_.has_value();
    loader.pads_only_to_train = !mask_;
  }
  loader.collators.emplace_back([inputs = *this, recordings, most_samples](Batch& batch, const auto& augmentation) {
    std::vector<data::Sound> clips(batch.samples.size());
    on_threads(inputs.threads_, std::ssize(clips), [&](int64_t i) {
      const data::SoundSource source = recordings.source(batch.samples[i]);
      clips[i] = data::SoundWindows(source, recordings.rate(), most_samples).next();
      const int64_t length = recordings.length(batch.samples[i]);
      if (length <= most_samples && std::ssize(clips[i]) != length)
        reject("{}: it changed while it was in use; leave it as it is until the run ends", source.name);
    });
    inputs.collate(clips, augmentation, batch);
  });
  return loader;
}

Loader load_audio_inputs(const data::Table& table, const data::Column& column, const Request& request,
                         InputRecipe& recipe) {
  const AudioInputs inputs(table, request, recipe);
  const Recordings recordings(column, inputs.features().rate, request);
  const int64_t most = inputs.features().most_samples().value_or(INT32_MAX);
  if (const std::vector<int64_t> rows = recordings.longer_than(most); !rows.empty()) {
    reject("{}: the model takes at most {:.4g} s, which is too short for {}; cut them, or leave them out", column.place,
           seconds_of(most, recordings.rate()), recordings.listed(rows));
  }
  return inputs.loader(table, recordings, most);
}

}  // namespace burnish::feed
