#include <algorithm>
#include <cstdlib>

#include "data/audio/features.h"
#include "data/audio/sound.h"
#include "data/table.h"
#include "fuzz/support/files.h"
#include "fuzz/targets.h"

namespace burnish::fuzz {
namespace {

constexpr int64_t kLongestHeard = 1 << 14;

void make_features(const Scratch& scratch, const data::SoundSource& source) {
  const data::AudioFeatures features =
      data::resolve_audio_features({"model.onnx", "sound"}, {.model = scratch.path("model.onnx")});
  features.describe();
  const int64_t most = std::clamp<int64_t>(features.most_samples().value_or(kLongestHeard), 1, kLongestHeard);
  const data::Sound sound = data::SoundWindows(source, features.rate, most).next();
  if (std::ssize(sound) > most) std::abort();
  const int64_t length = features.positions > 0 ? features.positions : features.positions_of(std::ssize(sound));
  const int64_t count = element_count(features.shape_for(length));
  if (sound.empty() || count > kLongestHeard) return;
  std::vector<float> values(count);
  data::write_features(sound, features, length, values.data());
}

}  // namespace

// The first file is the sound.
void sounds(std::string_view input) {
  const std::vector<File> files = files_in(input);
  const Scratch scratch(files);
  const data::SoundSource source{scratch.path(files[0].name)};
  is_accepted([&] { data::read_table(source.name); });
  is_accepted([&] { data::check_sound(source); });
  is_accepted([&] { make_features(scratch, source); });
}

}  // namespace burnish::fuzz
