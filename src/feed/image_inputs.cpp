#include "feed/image_inputs.h"

#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "data/image/folder.h"
#include "data/image/pixels.h"
#include "model/ports.h"
#include "onnx/description.h"

namespace burnish::feed {
namespace {

struct ImageLayout {
  Shape sides;  // as [N,C,H,W]
  data::PixelLayout order;
};

std::optional<ImageLayout> layout_of(const importer::Port& port) {
  const Shape shape = port.shape.value_or(Shape(4, -1));
  if (shape.size() != 4 || !(is_float(port.dtype) || port.dtype == DType::UInt8)) return std::nullopt;
  const auto counts_channels = [&](size_t axis) { return shape[axis] == 1 || shape[axis] == 3; };
  if (!counts_channels(1) && counts_channels(3))
    return {{permuted(shape, {0, 3, 1, 2}), data::PixelLayout::ChannelsLast}};
  if (counts_channels(1) || shape[1] < 0) return {{shape, data::PixelLayout::ChannelsFirst}};
  return std::nullopt;
}

struct ImageCollator {
  size_t position;
  data::Images images;
  data::Preparation preparation;
  data::Augmentations augmentations;
  data::PixelLayout order;
  DType dtype;
  int threads;

  void operator()(Batch& batch, const std::optional<Augmentation>& augmentation) const {
    const int64_t count = std::ssize(batch.samples);
    Shape shape{count, preparation.canvas.height, preparation.canvas.width};
    shape.insert(order == data::PixelLayout::ChannelsLast ? shape.end() : shape.begin() + 1, preparation.channels);
    const Array values = batch.scratch.take({DType::Float32, shape});
    batch.placements.resize(count);
    batch.picture_sizes.resize(count);
    on_threads(threads, count, [&](int64_t i) {
      const data::Picture picture = images.at(batch.samples[i]);
      batch.picture_sizes[i] = picture.size();
      batch.placements[i] = data::placement_of(picture.size(), preparation);
      if (augmentation && (augmentations.flips || augmentations.crops)) {
        data::Draws draws(augmentation->seed, augmentation->epoch, batch.samples[i]);
        batch.placements[i] = data::placement_of(picture.size(), preparation, augmentations, draws);
      }
      data::write_picture(picture, batch.placements[i], preparation, order,
                          values.data<float>() + i * (values.size() / count));
    });
    batch.inputs[position] = batch.scratch.convert(values, dtype);
  }
};

}  // namespace

std::optional<data::Images> images_for(const importer::Port& port, const data::Column& column, const data::Table& table,
                                       const InputRecipe& recipe) {
  if (const auto* images = column.as<data::Images>()) return *images;
  if (column.as<data::Text>() != nullptr)
    return layout_of(port) ? data::images_named_in(column, table.source) : std::nullopt;
  const auto* array = column.as<data::Dense>();
  const bool is_asked = data::has_image_options(table.options) || (recipe.images && layout_of(port));
  return array != nullptr && is_asked ? data::images_in_array(*array) : std::nullopt;
}

void add_image_input(Loader& loader, size_t position, const data::Column& column, const data::Images& images,
                     const Request& request, InputRecipe& recipe) {
  const importer::Port& port = request.file->inputs()[position];
  const auto layout = layout_of(port);
  if (!layout) {
    reject(
        "{}: it holds images, but the model's input '{}' is {}, and not [N,C,H,W] or [N,H,W,C] with 1 or 3 channels; "
        "prepare the images first, and give an array",
        column.place, port.name, model::declared_type(port));
  }
  DatasetOptions options = loader.table.options;
  options.model = request.model_path_for(loader.table);
  const data::ResolvedPreparation resolved = data::resolve_preparation({.channels = layout->sides[1],
                                                                        .height = layout->sides[2],
                                                                        .width = layout->sides[3],
                                                                        .takes_bytes = !is_float(port.dtype),
                                                                        .metadata = request.file->metadata(),
                                                                        .graph_factor = request.pixel_factor,
                                                                        .recorded = recipe.images},
                                                                       options);
  if (resolved.preparation.follows_picture())
    reject("the model takes images of any size; give the image size, such as --image-size 224");
  note(request.notes, fmt::format("{}: the images are {}", column.place, resolved.describe()));
  recipe.images = resolved.preparation;
  const data::Augmentations augmentations = data::augmentations_named(options.augment);
  loader.collators.emplace_back(
      ImageCollator{position, images, resolved.preparation, augmentations, layout->order, port.dtype, request.threads});
  loader.is_augmented = augmentations.flips || augmentations.crops;
  loader.streams = true;
  loader.file_of = images.file;
  if (images.file) loader.check = [at = images.at](int64_t sample) { at(sample); };
}

std::optional<double> pixel_factor(const model::Network& network) {
  constexpr double kLargest = 0.05;
  const importer::GraphDef& graph = network.file().graph();
  if (graph.inputs.empty()) return std::nullopt;
  const auto constant_at = [&](const importer::Name& name) {
    const auto found =
        std::ranges::find_if(graph.weights, [&](const auto& weight) { return weight.name.slot == name.slot; });
    return found == graph.weights.end() ? Array()
                                        : network.parameters[network.graphs[0].weights[found->weight].parameter].value;
  };
  int slot = graph.inputs[0].slot;
  for (const importer::NodeDef& node : graph.nodes) {
    const auto read = std::ranges::find(node.inputs, slot, &importer::Name::slot);
    if (read == node.inputs.end() || node.op == "Shape") continue;
    const Array constant =
        node.inputs.size() == 2 ? constant_at(node.inputs[read == node.inputs.begin() ? 1 : 0]) : Array();
    const bool has_constant = constant && constant.size() > 0 && constant.size() <= 3;
    if (has_constant && (node.op == "Mul" || node.op == "Div")) {
      const double factor = node.op == "Mul" ? constant.get<double>(0) : 1 / constant.get<double>(0);
      return factor > 0 && factor < kLargest ? std::optional(factor) : std::nullopt;
    }
    const bool shifts = has_constant && (node.op == "Add" || node.op == "Sub");
    if (!shifts && node.op != "Transpose" && node.op != "Cast" && node.op != "Identity") break;
    slot = node.outputs[0].slot;
  }
  return std::nullopt;
}

Array placed_like_pictures(const Array& target, int64_t first_axis, double filler, Batch& batch) {
  const Shape& shape = target.shape();
  const int64_t height = shape[first_axis], width = shape[first_axis + 1];
  const int64_t planes = element_count(shape, 1, first_axis);
  const int64_t depth = element_count(shape, first_axis + 2, target.rank());
  Array placed = batch.scratch.take(target.type());
  const auto scaled = [](double place, int64_t from, int64_t to) {
    return place * static_cast<double>(to) / static_cast<double>(from);
  };
  for (int64_t sample = 0; sample < shape[0]; ++sample) {
    const data::Placement& placement = batch.placements[sample];
    const data::Size picture = batch.picture_sizes[sample];
    for (int64_t pixel = 0; pixel < height * width; ++pixel) {
      const int64_t row = pixel / width, column = pixel % width;
      data::Point centre;
      centre.x = scaled(static_cast<double>(column) + 0.5, width, placement.canvas.width);
      centre.y = scaled(static_cast<double>(row) + 0.5, height, placement.canvas.height);
      const data::Point source = placement.to_picture(centre);
      const auto y = static_cast<int64_t>(std::floor(scaled(source.y, picture.height, height)));
      const auto x = static_cast<int64_t>(std::floor(scaled(source.x, picture.width, width)));
      const bool is_inside = y >= 0 && y < height && x >= 0 && x < width;
      for (int64_t i = 0; i < planes * depth; ++i) {
        const int64_t plane = (sample * planes + i / depth) * height * width;
        placed.set((plane + pixel) * depth + i % depth,
                   is_inside ? target.get<double>((plane + y * width + x) * depth + i % depth) : filler);
      }
    }
  }
  return placed;
}

}  // namespace burnish::feed
