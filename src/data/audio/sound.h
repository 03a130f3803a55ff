#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace burnish::data {

/// One channel, from -1 to 1.
using Sound = std::vector<float>;

/// The rates that a file may have, and a model.
constexpr int64_t kLowestRate = 1000, kHighestRate = 768000;

/// A WAV, FLAC, Ogg, MP3 or AIFF file.
struct SoundSource {
  /// The file's path. With `bytes` it is only for messages.
  std::string name;

  /// The file's contents, where they are part of another file.
  std::shared_ptr<const std::string> bytes;
};

struct SoundHeader {
  int64_t frames = 0, rate = 0, channels = 0;

  /// The number of samples once it is resampled.
  int64_t length_at(int64_t new_rate) const;
};

/// True for the start of such a file. It looks at no more than `kSoundSignatureBytes`.
bool is_sound(std::string_view bytes);
constexpr size_t kSoundSignatureBytes = 12;

/// Rejects a file that is missing, empty or of no known format.
SoundHeader read_sound_header(const SoundSource& source);

/// Decodes a file piece by piece, as the mean of its channels at a given rate. Rejects a damaged one.
class SoundReader {
 public:
  SoundReader(const SoundSource& source, int64_t rate);
  SoundReader(const SoundReader&) = delete;
  SoundReader& operator=(const SoundReader&) = delete;
  ~SoundReader();

  /// Appends at most `count` samples: fewer only where the sound ends.
  void read(int64_t count, Sound& sound);

  /// The samples that have not been read yet.
  int64_t left() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Decodes all of a file and keeps nothing, to find any damage.
void check_sound(const SoundSource& source);

/// Cuts a recording into windows of at most `most` samples. Each ends where its last third is quietest, which is most
/// likely between words.
class SoundWindows {
 public:
  SoundWindows(const SoundSource& source, int64_t rate, int64_t most);

  /// Empty after the last.
  Sound next();

 private:
  SoundReader reader_;
  int64_t rate_, most_;
  Sound ahead_;
};

}  // namespace burnish::data
