#include "data/image/image_feed.h"

#include <algorithm>
#include <future>

#include "core/errors.h"
#include "data/image/pixels.h"

namespace burnish::data {

ImageFeed::ImageFeed(const Column& column, Preparation preparation, Augmentations augmentations, DType dtype,
                     bool is_channels_last, int threads)
    : picture_(column.picture),
      preparation_(std::move(preparation)),
      augmentations_(augmentations),
      dtype_(dtype),
      is_channels_last_(is_channels_last),
      threads_(std::max(threads, 1)) {
  if (preparation_.follows_picture())
    reject("the model takes images of any size; give the image size, such as --image-size 224");
}

void ImageFeed::prepare(int64_t row, const std::optional<Augmentation>& augmentation, float* values) const {
  const Picture picture = picture_(row);
  Placement placement = placement_of(picture.size(), preparation_);
  if (augmentation && augments()) {
    Draws draws(augmentation->seed, augmentation->epoch, row);
    placement = placement_of(picture.size(), preparation_, augmentations_, draws);
  }
  write_picture(picture, placement, preparation_,
                is_channels_last_ ? PixelLayout::ChannelsLast : PixelLayout::ChannelsFirst, values);
}

Array ImageFeed::gather(std::span<const int64_t> rows, const std::optional<Augmentation>& augmentation) {
  const int64_t count = std::ssize(rows);
  Shape shape{count, preparation_.canvas.height, preparation_.canvas.width};
  shape.insert(is_channels_last_ ? shape.end() : shape.begin() + 1, preparation_.channels);
  const Array values = values_.take({DType::Float32, shape});
  const int64_t parts = std::min<int64_t>(threads_, count);
  const auto prepare_part = [&](int64_t part) {
    for (int64_t i = part; i < count; i += parts) {
      prepare(rows[i], augmentation, values.data<float>() + i * (values.size() / count));
    }
  };
  // These are not the step's threads, which are busy when this runs ahead of them.
  std::vector<std::future<void>> others;
  for (int64_t part = 1; part < parts; ++part) others.push_back(std::async(std::launch::async, prepare_part, part));
  prepare_part(0);
  for (std::future<void>& other : others) other.get();
  return converted_.convert(values, dtype_);
}

std::optional<Column> as_pictures(const Column& column) {
  Shape shape = column.type.shape;
  if (shape.size() == 3) shape.push_back(1);
  if (!column.unreadable.empty() || column.type.dtype != DType::UInt8 || shape.size() != 4) return std::nullopt;
  const bool is_planar = shape[3] != 1 && shape[3] != 3;
  if (is_planar) shape = permuted(shape, {0, 2, 3, 1});
  if ((shape[3] != 1 && shape[3] != 3) || column.type.size() == 0) return std::nullopt;
  Column pictures = column;
  pictures.picture = [=](int64_t row) {
    Picture picture(shape[1], shape[2], shape[3]);
    column.read(row, 1, reinterpret_cast<std::byte*>(picture.pixels.data()));
    if (!is_planar) return picture;
    const std::vector<uint8_t> planes = picture.pixels;
    const int64_t area = shape[1] * shape[2];
    for (int64_t i = 0; i < std::ssize(planes); ++i) picture.pixels[i % area * shape[3] + i / area] = planes[i];
    return picture;
  };
  return pictures;
}

}  // namespace burnish::data
