#include "tasks/detect/scenes.h"

#include <algorithm>
#include <utility>

#include "core/errors.h"
#include "data/boxes/picture_cache.h"
#include "data/image/folder.h"
#include "data/image/pixels.h"

namespace burnish::tasks {
namespace {

data::Images pictures_in(const data::Table& table) {
  for (const data::Column& column : table.columns) {
    std::optional<data::Images> images = data::images_named_in(column, table.source);
    if (const auto* files = column.as<data::Images>()) images = *files;
    if (const auto* array = column.as<data::Dense>()) images = data::images_in_array(*array);
    if (images) return *images;
  }
  reject("{}: a detector takes pictures, and it holds {}; give a folder of images. `burnish run` takes prepared arrays",
         table.source, table.contents());
}

// The input for the picture of the median proportions among a few.
data::Size usual_canvas(const data::Images& images, const data::Preparation& preparation) {
  const int64_t count = std::min<int64_t>(images.rows, 9);
  std::vector<data::Size> sizes;
  sizes.reserve(count);
  for (int64_t i = 0; i < count; ++i) sizes.push_back(images.at(i * images.rows / count).size());
  std::ranges::sort(sizes, [](data::Size a, data::Size b) { return a.width * b.height < b.width * a.height; });
  return data::placement_of(sizes[count / 2], preparation).canvas;
}

class SceneCollator {
 public:
  SceneCollator(std::shared_ptr<const Scenes> scenes, const feed::Request& request, bool gives_shares,
                data::SceneChanges changes, Purpose purpose)
      : scenes_(std::move(scenes)),
        ports_(request.file->inputs()),
        threads_(request.threads),
        gives_shares_(gives_shares),
        changes_(changes) {
    for (int64_t row = 0; scenes_->objects && row < scenes_->images.rows; ++row)
      most_objects_ = std::max(most_objects_, (changes.mosaic ? 4 : 1) * std::ssize(scenes_->objects(row)));
    if (purpose != Purpose::Predict && !scenes_->preparation.follows_picture()) {
      cache_ = std::make_shared<const data::PictureCache>(scenes_->images.rows, scenes_->preparation.canvas,
                                                          purpose == Purpose::Train);
    }
  }

  void check(int64_t row) const { scaled(row); }

  // The truth has one length for the whole data set, so that one plan serves every batch.
  void operator()(feed::Batch& batch, const std::optional<feed::Augmentation>& augmentation) const {
    const data::Preparation& preparation = scenes_->preparation;
    const int64_t count = std::ssize(batch.samples);
    const data::Size canvas = canvas_for(batch.samples);
    const bool is_last = has_channels_last(ports_[0]);
    Shape shape{count, canvas.height, canvas.width};
    shape.insert(is_last ? shape.end() : shape.begin() + 1, preparation.channels);
    const Array values = batch.scratch.take({DType::Float32, shape});
    const Array sizes = batch.scratch.take({DType::Int64, {count, 2}});
    const Array truth = batch.scratch.take({DType::Float32, {count, most_objects_, 5}});
    batch.placements.resize(count);
    feed::on_threads(threads_, count, [&](int64_t i) {
      Placed placed =
          augmentation && changes_.any() ? changed(batch.samples[i], *augmentation) : scaled(batch.samples[i]);
      placed.placement.canvas = canvas;
      batch.placements[i] = placed.placement;
      data::write_picture(placed.scene.picture, placed.placement, preparation,
                          is_last ? data::PixelLayout::ChannelsLast : data::PixelLayout::ChannelsFirst,
                          values.rows(i, 1).data<float>());
      sizes.data<int64_t>()[2 * i] = placed.original.height;
      sizes.data<int64_t>()[2 * i + 1] = placed.original.width;
      write_truth(placed, truth.rows(i, 1).data<float>());
    });
    batch.inputs[0] = batch.scratch.convert(values, ports_[0].dtype);
    if (ports_.size() > 1) batch.inputs[1] = pixel_mask(canvas, batch);
    batch.targets = {sizes};
    if (scenes_->objects) batch.targets.push_back(truth);
  }

 private:
  // A scene at the scale that it has in the input, and where it lies there.
  struct Placed {
    data::Scene scene;
    data::Placement placement;
    data::Size original;
  };

  static data::Placement unscaled(data::Size canvas, data::Size scene, int64_t top, int64_t left) {
    const auto whole = [](int64_t length) { return data::Scaling{0, length, length, 0, length}; };
    return {canvas, whole(scene.height), whole(scene.width), top, left};
  }

  data::Size canvas_for(feed::Samples samples) const {
    data::Size canvas = scenes_->preparation.canvas;
    for (size_t i = 0; scenes_->preparation.follows_picture() && i < samples.size(); ++i) {
      const data::Size own = data::placement_of(scenes_->images.at(samples[i]).size(), scenes_->preparation).canvas;
      canvas = {std::max(canvas.height, own.height), std::max(canvas.width, own.width)};
    }
    return canvas;
  }

  data::PictureCache::Entry scaled_picture(int64_t row) const {
    if (auto kept = cache_ ? cache_->find(row) : std::nullopt) return *std::move(kept);
    const data::Preparation& preparation = scenes_->preparation;
    const data::Picture picture = scenes_->images.at(row);
    const data::Placement placement = data::placement_of(picture.size(), preparation);
    data::PictureCache::Entry entry{picture.size(), data::resized(picture, placement.vertical, placement.horizontal,
                                                                  preparation.filter, preparation.antialias)};
    if (cache_) cache_->keep(row, entry);
    return entry;
  }

  Placed scaled(int64_t row) const {
    auto [original, picture] = scaled_picture(row);
    data::Placement usual = data::placement_of(original, scenes_->preparation);
    const data::Placement placement =
        unscaled(usual.canvas, picture.size(), std::exchange(usual.top, 0), std::exchange(usual.left, 0));
    data::Scene scene{std::move(picture)};
    if (scenes_->objects) scene.boxes = scenes_->objects(row);
    for (data::LabelledBox& object : scene.boxes) object.box = usual.to_input(object.box);
    return {std::move(scene), placement, original};
  }

  // The last epochs see whole pictures, as the model will afterwards.
  Placed changed(int64_t row, const feed::Augmentation& augmentation) const {
    constexpr int64_t kMostCalmEpochs = 10;
    constexpr data::Colour kGrey{114, 114, 114};
    data::SceneChanges changes = changes_;
    const int64_t last = augmentation.last_epoch;
    if (last > 0 && augmentation.epoch > last - std::min(kMostCalmEpochs, (last + 1) / 3)) changes.mosaic = false;
    data::Draws draws(augmentation.seed, augmentation.epoch, row);
    const auto in_colour = [](data::Scene scene) {
      return data::Scene{data::in_colour_bytes(std::move(scene.picture)), std::move(scene.boxes)};
    };
    const auto another = [&] {
      const auto& trained = augmentation.trained;
      const auto chosen = static_cast<int64_t>(
          draws.between(0, static_cast<double>(trained ? std::ssize(*trained) : scenes_->images.rows)));
      return in_colour(scaled(trained ? (*trained)[chosen] : chosen).scene);
    };
    auto [own, usual, original] = scaled(row);
    // Shares are of the picture's own region, so its padding must stay where it is.
    const data::Stage stage = gives_shares_ ? data::Stage{own.picture.size(), {}, kGrey}
                                            : data::Stage{usual.canvas, {usual.region().x0, usual.region().y0}, kGrey};
    return {data::changed_scene(in_colour(std::move(own)), another, stage, changes, draws),
            gives_shares_ ? usual : unscaled(usual.canvas, usual.canvas, 0, 0), original};
  }

  void write_truth(const Placed& placed, float* rows) const {
    std::fill_n(rows, 5 * most_objects_, -1.0F);
    const data::Box region = placed.placement.region();
    for (const data::LabelledBox& object : placed.scene.boxes) {
      data::Box box = clipped(placed.placement.to_input(object.box), region);
      if (object.is_crowd || area_of(box) == 0) continue;
      if (gives_shares_) {
        box = {(box.x0 - region.x0) / width_of(region), (box.y0 - region.y0) / height_of(region),
               (box.x1 - region.x0) / width_of(region), (box.y1 - region.y0) / height_of(region)};
      }
      rows = std::ranges::copy(std::array{box.x0, box.y0, box.x1, box.y1, static_cast<double>(object.label)}, rows).out;
    }
  }

  // Some exports fix its size, and scale it inside.
  Array pixel_mask(data::Size canvas, feed::Batch& batch) const {
    const Shape& declared = *ports_[1].shape;
    const int64_t height = declared[1] > 0 ? declared[1] : canvas.height,
                  width = declared[2] > 0 ? declared[2] : canvas.width;
    const Array mask = batch.scratch.take({DType::UInt8, {std::ssize(batch.samples), height, width}});
    const auto holds = [](int64_t place, int64_t begin, int64_t length) {
      return place >= begin && place < begin + length;
    };
    auto* value = mask.data<uint8_t>();
    for (const data::Placement& placement : batch.placements) {
      for (int64_t y = 0; y < height; ++y) {
        const bool is_inside = holds(y * canvas.height / height, placement.top, placement.vertical.kept_length);
        for (int64_t x = 0; x < width; ++x)
          *value++ =
              is_inside && holds(x * canvas.width / width, placement.left, placement.horizontal.kept_length) ? 1 : 0;
      }
    }
    return batch.scratch.convert(mask, ports_[1].dtype);
  }

  std::shared_ptr<const Scenes> scenes_;
  std::vector<importer::Port> ports_;
  int threads_;
  bool gives_shares_;
  data::SceneChanges changes_;
  int64_t most_objects_ = 1;
  std::shared_ptr<const data::PictureCache> cache_;
};

}  // namespace

const data::Column* boxes_in(const data::Table& table) {
  const auto found = std::ranges::find_if(
      table.columns, [](const data::Column& column) { return column.as<data::Boxes>() != nullptr; });
  return found == table.columns.end() ? nullptr : &*found;
}

const data::Column& required_boxes(const data::Table& table) {
  const data::Column* column = boxes_in(table);
  if (column == nullptr)
    reject("{}: it has no boxes; give a YOLO data.yaml, a COCO JSON file or a VOC folder", table.source);
  if (std::ranges::all_of(column->as<data::Boxes>()->first_places, &std::string::empty)) {
    reject("{}: none of its {} images has a box; check where the label files lie, and that each has its image's name",
           column->place, column->rows());
  }
  return *column;
}

data::ResolvedPreparation preparation_for(const Job& job, const Detector& detector) {
  const feed::Request request = feed::Request::of(job.network);
  const importer::Port& port = request.file->inputs()[0];
  const Shape sides = picture_axes(port);
  DatasetOptions options = job.table.options;
  options.model = request.model_path_for(job.table);
  if (options.resize != 0)
    reject("a detector sees the whole picture, and --resize would cut it; give --image-size instead");
  const data::ImageModel model{.channels = sides[1],
                               .height = sides[2],
                               .width = sides[3],
                               .takes_bytes = !is_float(port.dtype),
                               .takes_pixel_mask = request.file->inputs().size() > 1,
                               .metadata = request.file->metadata(),
                               .graph_factor = request.pixel_factor,
                               .recorded = job.recipe.inputs.images,
                               .usual = detector.usual_preparation};
  data::ResolvedPreparation resolved = data::resolve_preparation(model, options);
  if (job.purpose != Purpose::Train || !resolved.preparation.follows_picture()) return resolved;
  const data::Size canvas = usual_canvas(pictures_in(job.table), resolved.preparation);
  options.image_size = {canvas.height, canvas.width};
  return data::resolve_preparation(model, options);
}

data::SceneChanges changes_for(const DatasetOptions& options, const Detector& detector, const ObjectClasses& classes) {
  if (options.no_augment) return {};
  if (options.augment.empty()) return {detector.suits_mosaics, true, true, !classes.has_mirror_images()};
  data::SceneChanges changes;
  const std::map<std::string, bool*> named{
      {"mosaic", &changes.mosaic}, {"crop", &changes.crop}, {"colour", &changes.colour}, {"flip", &changes.flip}};
  for (const std::string& name : options.augment) {
    if (!named.contains(name))
      reject("there is no augmentation named '{}'; there are mosaic, crop, colour and flip", name);
    *named.at(name) = true;
  }
  return changes;
}

feed::Loader load_scenes(const data::Table& table, Purpose purpose, const feed::Request& request,
                         const data::Preparation& preparation, const Detector& detector, const ObjectClasses& classes) {
  Scenes scenes{.preparation = preparation};
  feed::Loader loader{.table = table, .input_count = request.file->inputs().size(), .target_names = {"size"}};
  if (purpose != Purpose::Predict) {
    const data::Column& column = required_boxes(table);
    const char* advice = purpose == Purpose::Train ? ", or give the model these classes with --classes auto"
                                                   : ", or train the model on data that has it, with --classes auto";
    scenes.objects = [at = column.as<data::Boxes>()->at,
                      places = classes.classes_of_labels(column, advice)](int64_t row) {
      std::vector<data::LabelledBox> objects = at(row);
      for (data::LabelledBox& object : objects) object.label = static_cast<int32_t>(places[object.label]);
      return objects;
    };
    loader.target_names.emplace_back("truth");
  }
  scenes.images = pictures_in(table);
  const data::SceneChanges changes =
      purpose == Purpose::Train ? changes_for(table.options, detector, classes) : data::SceneChanges();
  const auto shared = std::make_shared<const Scenes>(scenes);
  const SceneCollator collator(shared, request, detector.gives_shares, changes, purpose);
  loader.collators = {collator};
  // A picture at its own size goes in alone, since padding would change its boxes.
  loader.most_samples = preparation.follows_picture() ? 1 : request.fixed_batch;
  loader.is_augmented = changes.any();
  loader.streams = true;
  loader.file_of = scenes.images.file;
  loader.check = std::bind_front(&SceneCollator::check, collator);
  loader.context = shared;
  loader.samples = scenes.images.rows;
  return loader;
}

}  // namespace burnish::tasks
