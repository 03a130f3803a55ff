// No library reads this, since the small ones, Leptonica and TurboJPEG, refuse run lengths and bit fields.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "data/image/codecs.h"

namespace burnish::data {
namespace {

constexpr int64_t kFileHeaderBytes = 14;
constexpr int64_t kOldHeaderBytes = 12;  // OS/2's

enum BmpCompression { kNone = 0, kRuns8 = 1, kRuns4 = 2, kBitFields = 3, kAlphaBitFields = 6 };

uint32_t little_endian(std::string_view bytes) {
  uint32_t value = 0;
  for (size_t i = bytes.size(); i-- > 0;) value = value << 8 | static_cast<uint8_t>(bytes[i]);
  return value;
}

// The index at `x` among those packed in the bytes, the first in the highest bits.
uint8_t packed_index(std::string_view bytes, int64_t x, int64_t bits) {
  return static_cast<uint8_t>(bytes[x * bits / 8]) >> (8 - bits - x * bits % 8) & ((1 << bits) - 1);
}

class BmpFile {
 public:
  BmpFile(std::string_view bytes, std::string path) : bytes_(bytes), path_(std::move(path)) {
    constexpr int64_t kMostPixelsPerByte = 128;  // in runs
    const bool is_old = header_bytes() == kOldHeaderBytes;
    const int64_t height = is_old ? number(20, 2) : static_cast<int32_t>(number(22, 4));
    size = {std::abs(height), is_old ? number(18, 2) : static_cast<int32_t>(number(18, 4))};
    is_top_down_ = height < 0;
    bits_ = number(is_old ? 24 : 28, 2);
    compression_ = is_old ? 0 : number(30, 4);
    const bool is_indexed = bits_ == 1 || bits_ == 2 || bits_ == 4 || bits_ == 8;
    const bool is_direct = bits_ == 16 || bits_ == 24 || bits_ == 32;
    if (!(compression_ == kNone && (is_indexed || is_direct)) && !(has_bit_fields() && is_direct) && !has_runs()) {
      reject_picture(path_, fmt::format("BMP's compression {} with {} bits is not supported", compression_, bits_));
    }
    require_plausible_size(size, kMostPixelsPerByte * std::ssize(bytes), path_);
  }

  StoredPicture decode() const {
    if (bits_ > 8) return {direct_colours()};
    return {.samples = has_runs() ? runs() : indices(), .palette = palette()};
  }

  Size size;

 private:
  std::string_view range(int64_t offset, int64_t length) const {
    if (offset + length > std::ssize(bytes_)) reject_picture(path_, "it is cut short");
    return bytes_.substr(offset, length);
  }
  int64_t number(int64_t offset, int64_t length) const { return little_endian(range(offset, length)); }
  int64_t header_bytes() const { return number(kFileHeaderBytes, 4); }
  int64_t pixels_offset() const { return number(10, 4); }
  bool has_bit_fields() const { return compression_ == kBitFields || compression_ == kAlphaBitFields; }
  bool has_runs() const { return (compression_ == kRuns8 && bits_ == 8) || (compression_ == kRuns4 && bits_ == 4); }

  // Between the order of the file's rows and that from the top, in either direction.
  int64_t flipped(int64_t y) const { return is_top_down_ ? y : size.height - 1 - y; }

  std::string_view stored_row(int64_t y) const {
    const int64_t stride = (size.width * bits_ + 31) / 32 * 4;
    return range(pixels_offset() + flipped(y) * stride, (size.width * bits_ + 7) / 8);
  }

  std::vector<uint8_t> palette() const {
    const int64_t start = kFileHeaderBytes + header_bytes(), entry_bytes = header_bytes() == kOldHeaderBytes ? 3 : 4;
    const int64_t count = std::min((pixels_offset() - start) / entry_bytes, int64_t{1} << bits_);
    if (count < 1) reject_picture(path_, "it has no palette");
    std::vector<uint8_t> colours(3 * 256);
    for (int64_t i = 0; i < count; ++i) std::ranges::reverse_copy(range(start + i * entry_bytes, 3), &colours[3 * i]);
    return colours;
  }

  Picture indices() const {
    Picture picture(size.height, size.width, 1);
    for (int64_t y = 0; y < size.height; ++y) {
      const std::string_view row = stored_row(y);
      for (int64_t x = 0; x < size.width; ++x) picture.row(y)[x] = packed_index(row, x, bits_);
    }
    return picture;
  }

  // Each pair of bytes is a count and a value, or else a zero and a command.
  Picture runs() const {
    enum { kEndOfRow, kEndOfPicture, kSkip };
    Picture picture(size.height, size.width, 1);
    for (int64_t next = pixels_offset(), x = 0, y = 0; y < size.height;) {
      const auto add = [&](uint8_t index) {
        if (x < size.width) picture.row(flipped(y))[x++] = index;
      };
      const int64_t count = number(next, 1), command = number(next + 1, 1);
      next += 2;
      if (count > 0) {
        for (int64_t i = 0; i < count; ++i) add(packed_index(range(next - 1, 1), i % (8 / bits_), bits_));
      } else if (command == kEndOfPicture) {
        break;
      } else if (command == kEndOfRow) {
        x = 0;
        ++y;
      } else if (command == kSkip) {
        x += number(next, 1);
        y += number(next + 1, 1);
        next += 2;
      } else {
        const std::string_view literal = range(next, (command * bits_ + 15) / 16 * 2);
        for (int64_t i = 0; i < command; ++i) add(packed_index(literal, i, bits_));
        next += std::ssize(literal);
      }
    }
    return picture;
  }

  // For red, green, blue and perhaps alpha.
  std::vector<uint32_t> masks() const {
    constexpr int64_t kMasksOffset = 54, kHeaderWithAlpha = 56;
    if (!has_bit_fields())
      return bits_ == 16 ? std::vector<uint32_t>{0x7C00, 0x3E0, 0x1F} : std::vector<uint32_t>{0xFF0000, 0xFF00, 0xFF};
    std::vector<uint32_t> masks(compression_ == kAlphaBitFields || header_bytes() >= kHeaderWithAlpha ? 4 : 3);
    for (int64_t i = 0; i < std::ssize(masks); ++i) masks[i] = number(kMasksOffset + 4 * i, 4);
    if (masks.size() == 4 && masks.back() == 0) masks.pop_back();
    if (std::ranges::count(masks, 0) > 0) reject_picture(path_, "a colour has no bits");
    return masks;
  }

  Picture direct_colours() const {
    const std::vector<uint32_t> fields = masks();
    Picture picture(size.height, size.width, std::ssize(fields));
    for (int64_t y = 0; y < size.height; ++y) {
      const std::string_view row = stored_row(y);
      uint8_t* sample = picture.row(y);
      for (int64_t x = 0; x < size.width; ++x) {
        const uint32_t pixel = little_endian(row.substr(x * bits_ / 8, bits_ / 8));
        for (const uint32_t mask : fields) {
          const uint64_t value = (pixel & mask) >> std::countr_zero(mask), largest = mask >> std::countr_zero(mask);
          *sample++ = largest == 255 ? value : value * 255 / largest;
        }
      }
    }
    return picture;
  }

  std::string_view bytes_;
  std::string path_;
  int64_t bits_ = 0, compression_ = 0;
  bool is_top_down_ = false;
};

}  // namespace

// Two letters alone could start a table, as "BMI,age" does.
bool is_bmp(std::string_view bytes) {
  constexpr auto kHeaderSizes = std::to_array<uint32_t>({kOldHeaderBytes, 40, 52, 56, 64, 108, 124});
  return bytes.starts_with("BM") && bytes.size() >= kPictureSignatureBytes &&
         std::ranges::count(kHeaderSizes, little_endian(bytes.substr(kFileHeaderBytes, 4))) > 0;
}

PictureHeader bmp_header(std::string_view bytes, const std::string& path) { return {BmpFile(bytes, path).size}; }

StoredPicture decode_bmp(std::string_view bytes, const std::string& path, ReadAs /*use*/) {
  return BmpFile(bytes, path).decode();
}

}  // namespace burnish::data
