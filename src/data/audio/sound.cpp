#include "data/audio/sound.h"

#include <sndfile.h>
#include <soxr.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "core/errors.h"
#include "core/locks.h"
#include "core/shape.h"

namespace burnish::data {
namespace {

constexpr int64_t kBlockFrames = 8192;

// libsndfile's view of bytes in memory.
struct Cursor {
  std::string_view bytes;
  sf_count_t position = 0;

  static Cursor& of(void* cursor) { return *static_cast<Cursor*>(cursor); }
  static sf_count_t size(void* cursor) { return std::ssize(of(cursor).bytes); }
  static sf_count_t tell(void* cursor) { return of(cursor).position; }

  static sf_count_t seek(sf_count_t offset, int whence, void* cursor) {
    const sf_count_t end = size(cursor);
    const sf_count_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? tell(cursor) : end;
    return of(cursor).position = base + std::clamp(offset, -base, end - base);
  }

  static sf_count_t read(void* destination, sf_count_t count, void* cursor) {
    const auto copied =
        static_cast<sf_count_t>(of(cursor).bytes.copy(static_cast<char*>(destination), count, tell(cursor)));
    of(cursor).position += copied;
    return copied;
  }
};

// An open file, at its own rate.
class SoundFile {
 public:
  explicit SoundFile(SoundSource source) : source_(std::move(source)) {
    open();
    if (info_.samplerate < kLowestRate || info_.samplerate > kHighestRate)
      refuse(fmt::format("its rate is {} Hz, and burnish reads {} to {}", info_.samplerate, kLowestRate, kHighestRate));
    constexpr int64_t kMostFrames = int64_t{1} << 40;
    if (is_cut_short() || info_.frames > kMostFrames) refuse("it is cut short, or does not say how long it is");
    if (info_.frames <= 0) refuse("it holds no samples");
  }
  SoundFile(const SoundFile&) = delete;
  SoundFile& operator=(const SoundFile&) = delete;
  ~SoundFile() = default;

  SoundHeader header() const { return {info_.frames, info_.samplerate, info_.channels}; }

  // Empty at the end.
  Sound next_block() {
    const int64_t wanted = std::min(kBlockFrames, info_.frames - position_);
    Sound block(wanted * info_.channels);
    const int64_t given = sf_readf_float(file_.get(), block.data(), wanted);
    // An MP3 file's length may be an estimate, by a frame or two of its own.
    constexpr int64_t kMp3Slack = 4 * 1152;
    const bool is_mp3 = (info_.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_MPEG;
    if (given < wanted && info_.frames - position_ - given > (is_mp3 ? kMp3Slack + info_.frames / 100 : 0))
      refuse(fmt::format("it is damaged after {:.2f} s", static_cast<double>(position_ + given) / info_.samplerate));
    position_ += wanted;
    for (int64_t frame = 0; frame < wanted; ++frame) {
      float sum = 0;
      for (int channel = 0; channel < info_.channels; ++channel) sum += block[frame * info_.channels + channel];
      if (!std::isfinite(sum)) refuse("some of its samples are NaN or infinite");
      block[frame] = sum / static_cast<float>(info_.channels);
    }
    block.resize(wanted);
    return block;
  }

 private:
  [[noreturn]] void refuse(std::string_view cause) const {
    reject("{}: {}; save it again as WAV, FLAC, Ogg or MP3, or leave it out", source_.name, cause);
  }

  void open() {
    std::error_code ignored;
    if (!source_.bytes && !std::filesystem::is_regular_file(source_.name, ignored))
      reject("{}: there is no such file; correct the path, which counts from the table's folder", source_.name);
    if (source_.bytes ? source_.bytes->empty() : std::filesystem::is_empty(source_.name, ignored))
      refuse("it is empty");
    // libsndfile keeps the cause of a failure to open in one place for all threads.
    static TurnLock opening;
    const std::scoped_lock lock(opening);
    if (source_.bytes) {
      cursor_ = {*source_.bytes};
      SF_VIRTUAL_IO calls{Cursor::size, Cursor::seek, Cursor::read, nullptr, Cursor::tell};
      file_.reset(sf_open_virtual(&calls, SFM_READ, &info_, &cursor_));
    } else {
      file_.reset(sf_open(source_.name == "-" ? "./-" : source_.name.c_str(), SFM_READ, &info_));
    }
    if (file_) return;
    if (sf_error(nullptr) == SF_ERR_SYSTEM) reject("{}: it cannot be opened; check its permissions", source_.name);
    refuse(sf_error(nullptr) == SF_ERR_UNRECOGNISED_FORMAT ? "it is not a sound file of a known format"
                                                           : "it is damaged, or its encoding is not supported");
  }

  // libsndfile reads what there is of a WAV or AIFF file, and only logs that more was declared. A program that writes
  // to a pipe declares about the most that the field holds.
  bool is_cut_short() const {
    constexpr int64_t kUnknownSize = 0x7F000000;
    std::array<char, 4096> text{};
    sf_command(file_.get(), SFC_GET_LOG_INFO, text.data(), text.size() - 1);
    const std::string_view log = text.data();
    for (const std::string_view label : {"\ndata : ", "SSND : "}) {
      const size_t place = log.find(label);
      if (place == std::string_view::npos) continue;
      char* rest = nullptr;
      const int64_t declared = std::strtoll(log.data() + place + label.size(), &rest, 10);
      if (declared > 0 && declared < kUnknownSize && std::string_view(rest).starts_with(" (should be")) return true;
    }
    return log.find("end-of-stream") != std::string_view::npos;  // that the last page of an Ogg file lacks
  }

  SoundSource source_;
  Cursor cursor_;
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file_{nullptr, sf_close};
  int64_t position_ = 0;
};

}  // namespace

int64_t SoundHeader::length_at(int64_t new_rate) const { return ceil_div(frames * new_rate, rate); }

bool is_sound(std::string_view bytes) {
  if (bytes.size() < kSoundSignatureBytes) return false;
  const auto byte = [&](size_t position) { return static_cast<uint8_t>(bytes[position]); };
  const std::string_view magic = bytes.substr(0, 4), form = bytes.substr(8, 4);
  if (magic == "RIFF" || magic == "RIFX" || magic == "RF64") return form == "WAVE";
  if (magic == "FORM") return form == "AIFF" || form == "AIFC";
  if (magic == "fLaC" || magic == "OggS") return (byte(4) & 0x7F) == 0;
  if (magic.starts_with("ID3")) return byte(3) <= 4;
  return byte(0) == 0xFF && (byte(1) & 0xE6) == 0xE2;  // a frame of layer III; UTF-16's mark would be layer I
}

SoundHeader read_sound_header(const SoundSource& source) { return SoundFile(source).header(); }

struct SoundReader::State {
  explicit State(const SoundSource& source) : file(source) {}

  // Past the end it gives silence, since the length is rounded up.
  void refill() {
    const Sound block = file.next_block();
    taken = 0;
    ready = block;
    if (resampler) {
      ready.resize(static_cast<size_t>(ratio * kBlockFrames + soxr_delay(resampler.get())) + kBlockFrames);
      size_t made = 0;
      if (const char* error = soxr_process(resampler.get(), block.empty() ? nullptr : block.data(), block.size(),
                                           nullptr, ready.data(), ready.size(), &made))
        fail("cannot resample: {}", error);
      ready.resize(made);
    }
    if (block.empty() && ready.empty()) ready.assign(1, 0);
  }

  SoundFile file;
  std::unique_ptr<soxr, void (*)(soxr_t)> resampler{nullptr, soxr_delete};
  double ratio = 1;
  Sound ready;
  int64_t taken = 0, left = 0;
};

SoundReader::SoundReader(const SoundSource& source, int64_t rate) : state_(std::make_unique<State>(source)) {
  const SoundHeader header = state_->file.header();
  state_->left = header.length_at(rate);
  if (header.rate == rate) return;
  state_->ratio = static_cast<double>(rate) / static_cast<double>(header.rate);
  // The quality that librosa and Hugging Face's data sets use. Making a resampler fills tables that all of them share.
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  soxr_error_t error = nullptr;
  static TurnLock creating;
  const std::scoped_lock lock(creating);
  state_->resampler.reset(
      soxr_create(static_cast<double>(header.rate), static_cast<double>(rate), 1, &error, nullptr, &quality, nullptr));
  if (error != nullptr) fail("{}: cannot resample it: {}", source.name, error);
}

SoundReader::~SoundReader() = default;

int64_t SoundReader::left() const { return state_->left; }

void SoundReader::read(int64_t count, Sound& sound) {
  State& state = *state_;
  for (count = std::min(count, state.left); count > 0;) {
    if (state.taken == std::ssize(state.ready)) state.refill();
    const int64_t part = std::min(count, std::ssize(state.ready) - state.taken);
    sound.insert(sound.end(), state.ready.begin() + state.taken, state.ready.begin() + state.taken + part);
    state.taken += part;
    state.left -= part;
    count -= part;
  }
}

void check_sound(const SoundSource& source) {
  SoundFile file(source);
  while (!file.next_block().empty()) {
  }
}

SoundWindows::SoundWindows(const SoundSource& source, int64_t rate, int64_t most)
    : reader_(source, rate), rate_(rate), most_(most) {}

Sound SoundWindows::next() {
  reader_.read(most_ - std::ssize(ahead_), ahead_);
  int64_t end = std::ssize(ahead_);
  if (reader_.left() > 0) {
    // A pause is longer than the gap before a stop consonant. The last window gets a second or so, as a model would
    // invent words for a scrap.
    const int64_t span = std::min(rate_ / 4, most_ / 12);
    const int64_t latest = most_ - std::max<int64_t>(std::min(rate_, most_ / 12) - reader_.left(), 0);
    const auto power = [&](int64_t i) { return static_cast<double>(ahead_[i]) * ahead_[i]; };
    double energy = 0, least = INFINITY;
    for (int64_t first = most_ * 2 / 3, i = first; i < latest; ++i) {
      energy += power(i) - (i - span >= first ? power(i - span) : 0);
      if (i - span < first || energy >= least) continue;
      least = energy;
      end = i - span / 2;
    }
  }
  Sound window(ahead_.begin(), ahead_.begin() + end);
  ahead_.erase(ahead_.begin(), ahead_.begin() + end);
  return window;
}

}  // namespace burnish::data
