#include <zlib.h>

#include <cstdlib>

#include "data/image/pixels.h"
#include "data/table.h"
#include "fuzz/support/files.h"
#include "fuzz/targets.h"

namespace burnish::fuzz {
namespace {

// A chunk is its length, its kind, its contents and the checksum of those two.
void mend_checksums(std::string& png) {
  constexpr size_t kSignature = 8;
  constexpr size_t kWord = 4;
  for (size_t start = kSignature; start + 3 * kWord <= png.size();) {
    size_t length = 0;
    for (size_t i = 0; i < kWord; ++i) length = length << 8 | static_cast<uint8_t>(png[start + i]);
    if (length > png.size() - start - 3 * kWord) return;
    const uLong sum = crc32_z(0, reinterpret_cast<const Bytef*>(&png[start + kWord]), kWord + length);
    start += 2 * kWord + length;
    for (int shift = 24; shift >= 0; shift -= 8) png[start++] = static_cast<char>(sum >> shift);
  }
}

void prepare(const Scratch& scratch, const std::string& path, uint64_t seed) {
  constexpr int64_t kLargestPrepared = int64_t{1} << 14;
  const data::Size size = data::read_picture_header(path).size();
  if (size.area() > kLargestPrepared) return;
  const data::Picture picture = data::read_picture(path);
  const data::Mask mask = data::read_mask(path);
  if (picture.size() != size || mask.size() != size) std::abort();
  const int64_t side = seed % 2 == 0 ? 5 : -1;
  const auto resolved =
      data::resolve_preparation({seed % 3 == 0 ? 1 : 3, side, side}, {.model = scratch.path("model.onnx")});
  resolved.describe();
  data::Draws draws(seed, 0, 0);
  for (const bool augments : {false, true}) {
    const data::Placement placement = data::placement_of(size, resolved.preparation, {augments, augments}, draws);
    if (placement.canvas.area() > kLargestPrepared) return;
    std::vector<float> values(resolved.preparation.channels * placement.canvas.area());
    std::vector<int32_t> labels(placement.canvas.area());
    const auto layout = seed % 5 == 0 ? data::PixelLayout::ChannelsLast : data::PixelLayout::ChannelsFirst;
    data::write_picture(picture, placement, resolved.preparation, layout, values.data());
    data::write_mask(mask, placement, 0, labels.data());
  }
}

}  // namespace

// The first file is the picture.
void images(std::string_view input) {
  std::vector<File> files = files_in(input);
  for (File& file : files) {
    if (file.contents.starts_with("\x89PNG")) mend_checksums(file.contents);
  }
  const Scratch scratch(files);
  is_accepted([&] { data::read_table(scratch.path()); });
  is_accepted([&] { prepare(scratch, scratch.path(files[0].name), input.size()); });
}

}  // namespace burnish::fuzz
