#include "core/errors.h"
#include "data/audio/features.h"
#include "data/audio/sound.h"
#include "data/settings_record.h"
#include "data/text.h"

// Where a model's features are described: in its recipe, its files or its graph.
namespace burnish::data {
namespace {

constexpr int64_t kAudioFeaturesVersion = 1;
constexpr int64_t kMostBands = 1024, kLongestWindow = 1 << 13, kMostPositions = 1 << 26, kMostStacked = 16;

void list_audio_fields(AudioFeatures& fields, SettingsRecord& record) {
  record.field("kind", fields.kind, {"waveform", "whisper", "kaldi"});
  record.field("rate", fields.rate, kLowestRate, kHighestRate);
  record.field("normalization", fields.normalization, {"none", "mean", "variance", "sample_variance"});
  record.field("positions", fields.positions, fields.kind == AudioFeatures::Kind::Whisper ? 1 : 0, kMostPositions);
  if (fields.kind == AudioFeatures::Kind::Waveform) return;
  record.field("bands", fields.bands, 1, kMostBands);
  record.field("window", fields.window, 2, kLongestWindow);
  record.field("hop", fields.hop, 1, kLongestWindow);
  if (fields.kind == AudioFeatures::Kind::Whisper) return;
  record.field("povey_window", fields.povey_window);
  record.field("sample_scale", fields.sample_scale);
  record.field("mean", fields.mean);
  record.field("std", fields.deviation);
  record.field("stacked", fields.stacked, 1, kMostStacked);
  record.field("padding_value", fields.padding_value);
}

int64_t count_within(const Setting& setting, int64_t usual, int64_t least, int64_t most) {
  const int64_t count = setting ? setting.count() : usual;
  if (count < least || count > most)
    setting.refuse(fmt::format("must be from {} to {}; correct the file", least, most));
  return count;
}

double number_or(const Setting& setting, double usual) { return setting ? setting.number() : usual; }

AudioFeatures whisper_features(int64_t bands) {
  return {.kind = AudioFeatures::Kind::Whisper, .positions = 3000, .bands = bands, .window = 400, .hop = 160};
}

AudioFeatures kaldi_features(const Setting& file, const std::string& type) {
  using enum AudioFeatures::Normalization;
  const bool is_ast = type == "ASTFeatureExtractor";
  AudioFeatures features{.kind = AudioFeatures::Kind::Kaldi,
                         .bands = count_within(file["num_mel_bins"], is_ast ? 128 : 80, 1, kMostBands),
                         .window = 400,
                         .hop = 160,
                         .povey_window = !is_ast,
                         .sample_scale = is_ast ? 1.0 : 32768.0};
  if (is_ast) {
    features.positions = count_within(file["max_length"], 1024, 1, kMostPositions);
    if (!file["do_normalize"].flag_or(true)) return features;
    features.mean = number_or(file["mean"], -4.2677393);
    features.deviation = 2 * number_or(file["std"], 4.5689974);
    if (!(features.deviation > 0)) file["std"].refuse("must be above 0; correct the file");
    return features;
  }
  features.padding_value = number_or(file["padding_value"], 0);
  if (type == "SeamlessM4TFeatureExtractor") {
    features.normalization = SampleVariance;
    features.stacked = count_within(file["stride"], 2, 1, kMostStacked);
  } else if (file["do_ceptral_normalize"].flag_or(true)) {
    if (!file["normalize_means"].flag_or(true)) file["normalize_means"].refuse("is false, which is not supported");
    features.normalization = file["normalize_vars"].flag_or(true) ? Variance : Mean;
  }
  return features;
}

AudioFeatures from_extractor(const Setting& file) {
  const std::string type = file["feature_extractor_type"].text_or("Wav2Vec2FeatureExtractor");
  AudioFeatures features;
  if (type == "Wav2Vec2FeatureExtractor") {
    if (file["do_normalize"].flag_or(true)) features.normalization = AudioFeatures::Normalization::Variance;
  } else if (type == "WhisperFeatureExtractor") {
    features = whisper_features(count_within(file["feature_size"], 80, 1, kMostBands));
    features.window = count_within(file["n_fft"], features.window, 2, kLongestWindow);
    features.hop = count_within(file["hop_length"], features.hop, 1, kLongestWindow);
  } else if (type == "ASTFeatureExtractor" || type == "Speech2TextFeatureExtractor" ||
             type == "SeamlessM4TFeatureExtractor") {
    features = kaldi_features(file, type);
  } else {
    file["feature_extractor_type"].refuse(
        fmt::format("is {:?}, which burnish lacks; compute the features first, and give them as an array", type));
  }
  features.rate = count_within(file["sampling_rate"], features.rate, kLowestRate, kHighestRate);
  if (features.kind == AudioFeatures::Kind::Whisper) {
    const int64_t seconds = count_within(file["chunk_length"], 30, 1, 60);
    features.positions = std::max<int64_t>(seconds * features.rate / features.hop, 1);
  }
  return features;
}

AudioFeatures from_graph(const AudioModel& model, const DatasetOptions& options) {
  const Shape shape = model.shape.value_or(Shape{-1, -1});
  if (shape.size() == 3 && shape[2] == 3000 && (shape[1] == 80 || shape[1] == 128)) return whisper_features(shape[1]);
  if (shape.size() != 2 && (shape.size() != 3 || shape[1] != 1)) {
    reject(
        "{}: nothing says which features of sound its input '{}' takes; put its preprocessor_config.json beside it, or "
        "give the features as an array",
        model.name, model.input);
  }
  double rate = static_cast<double>(options.sample_rate);
  for (const char* key : {"sample_rate", "sampling_rate"}) {
    if (rate == 0 && model.metadata.contains(key)) rate = parse_number(model.metadata.at(key)).value_or(0);
  }
  if (rate == 0) {
    reject(
        "{}: nothing says at what rate it takes sound; put its preprocessor_config.json beside it, or give the rate, "
        "such as --sample-rate 16000",
        model.name);
  }
  if (rate < kLowestRate || rate > kHighestRate)
    reject("the sample rate must be from {} to {} Hz, not {}", kLowestRate, kHighestRate, rate);
  // That is the name in Transformers' exports, whose extractor normalises unless it is told not to.
  return {.rate = static_cast<int64_t>(rate),
          .normalization = model.input == "input_values" ? AudioFeatures::Normalization::Variance
                                                         : AudioFeatures::Normalization::None};
}

AudioFeatures described_features(const AudioModel& model, const DatasetOptions& options) {
  if (model.recorded) return *model.recorded;
  Setting file = settings_beside(options.model, "processor_config.json")["feature_extractor"];
  if (!file) file = settings_beside(options.model, "preprocessor_config.json");
  return file["sampling_rate"] || file["feature_extractor_type"] ? from_extractor(file) : from_graph(model, options);
}

}  // namespace

std::string to_json(const AudioFeatures& features) {
  AudioFeatures fields = features;
  SettingsRecord record(kAudioFeaturesVersion);
  list_audio_fields(fields, record);
  return record.finish_writing();
}

AudioFeatures audio_features_from(const Setting& stored) {
  AudioFeatures features;
  SettingsRecord record(stored, kAudioFeaturesVersion);
  list_audio_fields(features, record);
  record.finish_reading();
  if (features.deviation <= 0) stored["std"].refuse("must be above 0; correct the file");
  return features;
}

AudioFeatures resolve_audio_features(const AudioModel& model, const DatasetOptions& options) {
  AudioFeatures features = described_features(model, options);
  if (options.sample_rate != 0 && options.sample_rate != features.rate) {
    reject("{}: it takes sound at {} Hz, to which each file is resampled; leave --sample-rate out", model.name,
           features.rate);
  }
  if (!model.shape) return features;
  const Shape wanted = features.shape_for(-1);
  Shape declared(model.shape->begin() + std::min<int64_t>(std::ssize(*model.shape), 1), model.shape->end());
  if (wanted.size() == 1 && declared.size() == 2 && declared[0] == 1) declared.erase(declared.begin());
  bool fits = declared.size() == wanted.size();
  for (size_t axis = 0; fits && axis < wanted.size(); ++axis) {
    if (wanted[axis] < 0 && declared[axis] > 0) features.positions = declared[axis];
    fits =
        declared[axis] <= kMostPositions && (wanted[axis] < 0 || declared[axis] < 0 || wanted[axis] == declared[axis]);
  }
  if (!fits) {
    reject("{}: its input '{}' is {}, which does not take {}; put its own preprocessor_config.json beside it",
           model.name, model.input, to_string(*model.shape), features.describe());
  }
  return features;
}

}  // namespace burnish::data
