#include <zlib.h>

#include "data/image/image_feed.h"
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

void prepare(const Scratch& scratch, uint64_t seed) {
  constexpr int64_t kLargestPrepared = int64_t{1} << 14;
  const DatasetOptions options{.model = scratch.path("model.onnx"), .augment = {"flip", "crop"}};
  data::Column column = data::read_table(scratch.path()).columns[0];
  const data::Picture picture = column.picture(0);
  const int64_t side = seed % 2 == 0 ? 5 : -1;
  const data::Preparation preparation =
      data::resolve_preparation({seed % 3 == 0 ? 1 : 3, side, side}, options).preparation;
  preparation.describe();
  if (std::max(picture.height * picture.width, preparation.canvas.area()) > kLargestPrepared) return;
  column.picture = [&](int64_t) { return data::Picture(picture); };
  data::ImageFeed feed(column, preparation, {true, true}, DType::Float32, seed % 5 == 0, 1);
  feed.gather(std::vector<int64_t>{0}, std::nullopt);
  feed.gather(std::vector<int64_t>{0}, data::Augmentation{seed});
}

}  // namespace

void images(std::string_view input) {
  std::vector<File> files = files_in(input);
  for (File& file : files) {
    if (data::is_png(file.contents)) mend_checksums(file.contents);
  }
  const Scratch scratch(files);
  is_accepted([&] { prepare(scratch, input.size()); });
}

}  // namespace burnish::fuzz
