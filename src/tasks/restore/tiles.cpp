#include "tasks/restore/tiles.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/builder.h"
#include "ops/vectors.h"

namespace burnish::tasks {
namespace {

constexpr int64_t kLongestTile = 512;

// A tile's edge sees padding where the picture goes on, so this much of it is left to its neighbour.
constexpr int64_t kTileMargin = 48;

struct TileSpan {
  int64_t begin;
  int64_t kept_begin, kept_end;  // in the picture
};

// The last tile is moved back to end with the picture. Tiles begin at multiples, so that strides fall alike in all.
std::vector<TileSpan> spans_along(int64_t length, int64_t tile, int64_t multiple) {
  const int64_t margin = std::min(round_up(kTileMargin, multiple), tile / 4 / multiple * multiple);
  const int64_t last = std::max<int64_t>(round_up(length, multiple) - tile, 0);
  std::vector<TileSpan> spans;
  for (int64_t done = 0; done < length; done = spans.back().kept_end) {
    const int64_t begin = std::clamp<int64_t>(done - margin, 0, last);
    spans.push_back({begin, done, begin == last ? length : begin + tile - margin});
  }
  return spans;
}

// Tiles of about equal use, in few sizes, since each size is compiled.
int64_t tile_length(int64_t length, int64_t multiple) {
  constexpr int64_t kStep = 64;
  if (length <= kLongestTile) return round_up(length, multiple);
  const int64_t margins = 2 * round_up(kTileMargin, multiple);
  const int64_t tiles = ceil_div(length - margins, kLongestTile - margins);
  return round_up(ceil_div(length - margins, tiles) + margins, kStep);
}

// False if a value is NaN.
template <class Sample>
bool paste(const Array& tile, const TileSpan& rows, const TileSpan& columns, int64_t scale, data::Picture& picture) {
  constexpr float kWhite = std::numeric_limits<Sample>::max();
  const int64_t depth = picture.channels;
  for (int64_t y = rows.kept_begin * scale; y < rows.kept_end * scale; ++y) {
    const float* values =
        tile.data<float>() +
        ((y - rows.begin * scale) * tile.shape()[2] + (columns.kept_begin - columns.begin) * scale) * depth;
    Sample* samples = picture.row<Sample>(y) + columns.kept_begin * scale * depth;
    for (int64_t i = 0; i < (columns.kept_end - columns.kept_begin) * scale * depth; ++i) {
      if (std::isnan(values[i])) return false;
      samples[i] = static_cast<Sample>(std::lrint(std::clamp(values[i], 0.0F, 1.0F) * kWhite));
    }
  }
  return true;
}

}  // namespace

data::Placement window_on(data::Size picture, int64_t top, int64_t left, data::Size canvas) {
  const auto along = [](int64_t length, int64_t begin, int64_t room) {
    const int64_t kept = std::min(length - begin, room);
    return data::Scaling{begin, kept, kept, 0, kept};
  };
  return {canvas, along(picture.height, top, canvas.height), along(picture.width, left, canvas.width)};
}

ir::Value Restorer::restored(const model::Trace& model, const ir::Values& inputs) const {
  ir::Value levels = with_channels_last(output_of(model, outputs, inputs), channel_axis);
  if (preparation.is_bgr && channels == 3) levels = ir::reverse(levels, 3);
  if (gives_shares) return levels;
  std::vector<double> factors, offsets;
  for (int64_t channel = 0; channel < channels; ++channel) {
    factors.push_back(preparation.deviation[channel % preparation.channels] / (255 * preparation.scale));
    offsets.push_back(preparation.mean[channel % preparation.channels] / (255 * preparation.scale));
  }
  if (std::ranges::count(factors, 1.0) == channels && std::ranges::count(offsets, 0.0) == channels) return levels;
  return levels * ir::numbers({channels}, factors, levels.dtype()) + ir::numbers({channels}, offsets, levels.dtype());
}

std::optional<data::Picture> Restorer::restore(const model::Session& session, const data::Picture& picture) const {
  if (picture.channels > preparation.channels) return restore(session, data::in_grey(picture));
  const auto program = session.cached<model::Session::Program>(
      fmt::format("restore {} {} {}", outputs, gives_shares, to_json(preparation)), [&] {
        return session.compile([self = *this](model::Trace& model, const ir::Values& inputs) {
          model.tracing.is_inference = true;
          return ir::Values{ir::convert(self.restored(model, inputs), DType::Float32)};
        });
      });
  const data::Size tile{input.size.height > 0 ? input.size.height : tile_length(picture.height, multiple),
                        input.size.width > 0 ? input.size.width : tile_length(picture.width, multiple)};
  const Array values = Array::zeros({DType::Float32, input.shape_for(batch, tile)});
  data::Picture result(picture.height * scale, picture.width * scale, channels, picture.is_deep);
  Arrays results;
  for (const TileSpan& rows : spans_along(picture.height, tile.height, multiple)) {
    for (const TileSpan& columns : spans_along(picture.width, tile.width, multiple)) {
      data::write_picture(picture, window_on(picture.size(), rows.begin, columns.begin, tile), preparation,
                          input.layout, values.data<float>());
      session.run(*program, {values.converted(input.dtype)}, results);
      const auto paste_samples = result.is_deep ? paste<uint16_t> : paste<uint8_t>;
      if (!paste_samples(results[0], rows, columns, scale, result)) return std::nullopt;
    }
  }
  return result;
}

}  // namespace burnish::tasks
