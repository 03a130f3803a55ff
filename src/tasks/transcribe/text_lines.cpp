#include "tasks/transcribe/text_lines.h"

#include <algorithm>

#include "core/errors.h"
#include "data/image/folder.h"
#include "data/image/pixels.h"
#include "feed/audio_inputs.h"
#include "model/ports.h"

namespace burnish::tasks {
namespace {

data::Images line_pictures_in(const data::Table& table, const feed::Columns& targets) {
  for (const data::Column& column : table.columns) {
    if (std::ranges::count(targets, &column) > 0) continue;
    if (const auto* own = column.as<data::Images>()) return *own;
    if (const auto named = data::images_named_in(column, table.source)) return *named;
  }
  reject(
      "{}: it names no pictures that are there; give a table of file and text, with paths from its folder; it holds {}",
      table.source, table.contents());
}

// The canvas is the least: a longer line gets a wider one.
data::Preparation line_preparation(const data::Table& table, const feed::Request& request,
                                   const feed::InputRecipe& recipe) {
  constexpr int64_t kUsualHeight = 48, kUsualWidth = 320;
  const importer::Port& port = request.file->inputs()[0];
  const Shape& shape = *port.shape;
  if (request.file->inputs().size() != 1 || shape[1] > 3 || shape[1] == 2 || !is_float(port.dtype))
    reject("{}: a recogniser of lines takes one input of [N,C,H,W], and its '{}' is {}", request.file->name(),
           port.name, model::declared_type(port));
  DatasetOptions options = table.options;
  options.model = request.model_path_for(table);
  if (!options.augment.empty() || options.resize != 0 || options.sample_rate != 0)
    reject("{}: a line of text is kept whole; leave out --augment, --resize and --sample-rate", table.source);
  const data::Size least{kUsualHeight, kUsualWidth};
  const data::Preparation paddle{.resize = data::Resize::Fit,
                                 .target = least,
                                 .antialias = false,
                                 .canvas = least,
                                 .anchor = data::Anchor::TopLeft,
                                 .padding = data::Padding::Zero,
                                 .mean = {0.5},
                                 .deviation = {0.5},
                                 .is_bgr = true};
  const data::ResolvedPreparation resolved = data::resolve_preparation({.channels = shape[1],
                                                                        .height = shape[2],
                                                                        .width = shape[3],
                                                                        .metadata = request.file->metadata(),
                                                                        .graph_factor = request.pixel_factor,
                                                                        .recorded = recipe.images,
                                                                        .usual = paddle},
                                                                       options);
  if (resolved.preparation.follows_picture())
    reject("give the height and least width of a line, such as --image-size 48,320");
  note(request.notes, fmt::format("{}: the lines are {}{}", table.source, resolved.describe(),
                                  shape[3] < 0 ? "; a longer one stays wider" : ""));
  return resolved.preparation;
}

int64_t width_at_height(data::Size size, int64_t height) { return ceil_div(size.width * height, size.height); }

}  // namespace

TextLines TextLines::load(const data::Table& table, const feed::Request& request, feed::InputRecipe& recipe) {
  const data::Images images = line_pictures_in(table, request.targets);
  for (const std::string& decided : table.notes) note(request.notes, decided);
  const data::Preparation preparation = *(recipe.images = line_preparation(table, request, recipe));
  const importer::Port& port = request.file->inputs()[0];
  const bool is_free = port.shape->back() < 0;
  const data::Size least = preparation.canvas;
  const auto widths = std::make_shared<std::vector<int64_t>>(images.rows, least.width);
  feed::on_threads(request.threads, images.rows, [&](int64_t row) {
    const int64_t width = width_at_height(images.at(row).size(), least.height);
    if (is_free && width > data::kLongestSide)
      reject("{}: the line in row {} would be {} pixels wide; cut it (rows count from 0)", table.source, row, width);
    if (is_free) (*widths)[row] = std::max(width, least.width);
  });

  TextLines lines{{.table = table,
                   .input_count = 1,
                   .most_samples = request.fixed_batch,
                   .streams = true,
                   .file_of = images.file,
                   .samples = images.rows},
                  [widths](int64_t row) { return (*widths)[row]; }};
  if (images.rows == 0) lines.loader.samples = table.source + ": it has no rows; give at least one sample";
  const auto padded = [least](int64_t width) { return width == least.width ? width : feed::bucket_of(width); };
  if (is_free) {
    lines.loader.length_of = [widths, padded](int64_t row) { return padded((*widths)[row]); };
    lines.loader.may_pad = false;
    lines.loader.pads_only_to_train = true;
  }
  lines.loader.collators.emplace_back(
      [=, dtype = port.dtype, threads = request.threads](feed::Batch& batch, const auto& augmentation) {
        data::Size canvas = least;
        for (const int64_t row : batch.samples) canvas.width = std::max(canvas.width, (*widths)[row]);
        if (augmentation) canvas.width = padded(canvas.width);
        const int64_t count = std::ssize(batch.samples);
        const Array values =
            batch.scratch.take({DType::Float32, {count, preparation.channels, canvas.height, canvas.width}});
        feed::on_threads(threads, count, [&](int64_t i) {
          const data::Picture picture = images.at(batch.samples[i]);
          const int64_t width = std::min(width_at_height(picture.size(), canvas.height), canvas.width);
          const data::Placement placement{
              canvas, {0, picture.height, canvas.height, 0, canvas.height}, {0, picture.width, width, 0, width}};
          data::write_picture(picture, placement, preparation, data::PixelLayout::ChannelsFirst,
                              values.data<float>() + i * (values.size() / count));
        });
        batch.inputs[0] = batch.scratch.convert(values, dtype);
      });
  return lines;
}

}  // namespace burnish::tasks
