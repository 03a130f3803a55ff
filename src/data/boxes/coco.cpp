#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>
#include <unordered_map>

#include "core/errors.h"
#include "data/boxes/box_files.h"
#include "data/boxes/box_table.h"
#include "data/boxes/label_files.h"
#include "data/bytes.h"
#include "data/image/outlines.h"
#include "data/text.h"

// One JSON file with lists of images, categories and annotations.
namespace burnish::data {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

// Walks through a text, and counts its lines for the parser's caller.
struct LineCounter {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  const char* position;
  int64_t* line;

  reference operator*() const { return *position; }
  LineCounter& operator++() {
    *line += *position++ == '\n' ? 1 : 0;
    return *this;
  }
  bool operator==(const LineCounter&) const = default;
};

class CocoFile {
 public:
  CocoFile(fs::path path, std::string_view text) : path_(std::move(path)) { parse(text); }

  Table as_table(const DatasetOptions& options) {
    if (images_.empty()) reject("{}: it lists no images; give data that has some", path_.string());
    const std::vector<std::string> names = number_categories();
    std::ranges::stable_sort(annotations_, {}, &Annotation::image);
    for (const Annotation& annotation : annotations_) {
      if (!listed_images_.contains(annotation.image))
        reject("{}: no image has its image_id; add the image, or remove the annotation", place_of(annotation.entry));
      if (!labels_.contains(annotation.category))
        reject("{}: no category has its category_id; add the category, or correct it", place_of(annotation.entry));
    }
    const fs::path root = folder_of_images();
    BoxTable table(path_, root);
    for (const Image& image : images_) {
      if (!is_file(root / image.file))
        reject("{}: there is no image {:?}; put it there", place_of(image.entry), (root / image.file).string());
      const Size size = table.add_image(image.file);
      if (image.size.area() > 0 && !table.fits_size(image.size)) {
        reject(
            "{}: it says {}x{}, but {:?} has {}x{} pixels, so its boxes would not fit; give the image that was "
            "labelled",
            place_of(image.entry), image.size.width, image.size.height, image.file.string(), size.width, size.height);
      }
      outlines_.add_image(image.size.area() > 0 ? image.size : size);
      for (const Annotation& one : std::ranges::equal_range(annotations_, image.id, {}, &Annotation::image)) {
        table.add_box({one.box, labels_.at(one.category), one.is_crowd}, [&] { return place_of(one.entry); });
        outlines_.place(one.entry.position, labels_.at(one.category), area_of(one.box));
      }
    }
    Table result = table.finish(names, options);
    if (outlines_.has_any()) std::get<Boxes>(result.columns.back().kind).mask = outlines_.finish(path_);
    return result;
  }

 private:
  // Many files are one line, so a position in the list is given too.
  struct Entry {
    const char* list = nullptr;
    int64_t position = 0, line = 0;
  };
  struct Image {
    int64_t id;
    fs::path file;
    Size size;
    Entry entry;
  };
  struct Annotation {
    int64_t image, category;
    Box box;
    bool is_crowd;
    Entry entry;
  };
  struct Category {
    std::string name, parent;
  };

  std::string place_of(const Entry& entry) const {
    return fmt::format("{}: line {}, {}[{}]", path_.string(), entry.line, entry.list, entry.position);
  }

  // Each entry is dropped once it is read, since a parsed file would take many times the memory of its text.
  void parse(std::string_view text) {
    constexpr int kDeepest = 32;
    int64_t line = 1;
    Entry entry;
    const auto on_event = [&](int depth, Json::parse_event_t event, Json& value) {
      using Event = Json::parse_event_t;
      if (depth > kDeepest)
        reject("{}: line {}: it nests too deep to be COCO's format; check it", path_.string(), line);
      if (event == Event::key && depth == 1) {
        entry = {};
        for (const char* list : {"images", "annotations", "categories"}) entry.list = value == list ? list : entry.list;
      }
      if (depth != 2 || entry.list == nullptr) return true;
      if (event == Event::object_start) {
        entry.line = line;
        return true;
      }
      if (event != Event::object_end)
        reject("{}: line {}: '{}' must be a list of objects", path_.string(), line, entry.list);
      add(value, entry);
      ++entry.position;
      return false;
    };
    try {
      std::ignore = Json::parse(LineCounter{std::to_address(text.begin()), &line},
                                LineCounter{std::to_address(text.end()), &line}, on_event);
    } catch (const Json::exception&) {
      reject("{}: line {}: it is not valid JSON; correct it, or copy it again", path_.string(), line);
    }
  }

  static double number_in(const Json& value) {
    return value.is_number()   ? value.get<double>()
           : value.is_string() ? coordinate_in(value.get_ref<const std::string&>()).value_or(NAN)
                               : NAN;
  }

  // Some tools write a word for an id. Those count down from the lowest number.
  int64_t id_in(const Json& object, const char* name, const Entry& entry) {
    constexpr double kLargest = 0x1p53;
    const Json value = object.value(name, Json());
    if (const double id = number_in(value); id == std::floor(id) && std::abs(id) < kLargest) return std::llround(id);
    if (!value.is_string() && !value.is_number()) reject("{}: it has no '{}'; give it one", place_of(entry), name);
    return other_ids_.try_emplace(value.dump(), INT64_MIN + std::ssize(other_ids_)).first->second;
  }

  std::string text_in(const Json& object, const char* name, const Entry& entry) const {
    const Json value = object.value(name, Json());
    if (value.is_number()) return value.dump();
    if (!value.is_string() || value.get_ref<const std::string&>().empty())
      reject("{}: it has no '{}'; give it one", place_of(entry), name);
    return value;
  }

  void add(const Json& object, const Entry& entry) {
    const std::string_view list = entry.list;
    if (list == "annotations") return add_annotation(object, entry);
    const int64_t id = id_in(object, "id", entry);
    if (list == "images" ? !listed_images_.insert(id).second : categories_.contains(id))
      reject("{}: an earlier one has the same id; give each its own", place_of(entry));
    if (list == "categories") {
      const Json parent = object.value("supercategory", Json());
      categories_[id] = {composed(trimmed(text_in(object, "name", entry))), parent.is_string() ? parent : ""};
      return;
    }
    const auto side = [&](const char* name) {
      const double length = number_in(object.value(name, Json()));
      return length > 0 && length < INT32_MAX ? std::llround(length) : 0;
    };
    images_.push_back({id, with_slashes(text_in(object, "file_name", entry)), {side("height"), side("width")}, entry});
  }

  void add_annotation(const Json& object, const Entry& entry) {
    const Json listed = object.value("bbox", Json());
    std::vector<double> sides;
    for (const Json& number : listed) sides.push_back(number_in(number));
    if (!listed.is_array() || sides.size() != 4 || std::ranges::any_of(sides, [](double x) { return std::isnan(x); }))
      reject("{}: its 'bbox' must be four numbers: left, top, width and height", place_of(entry));
    outlines_.add(object.value("segmentation", Json()));
    const Json crowd = object.value("iscrowd", Json());
    annotations_.push_back({id_in(object, "image_id", entry),
                            id_in(object, "category_id", entry),
                            {sides[0], sides[1], sides[0] + sides[2], sides[1] + sides[3]},
                            crowd == true || number_in(crowd) > 0,
                            entry});
  }

  // In the order of their ids. Roboflow lists the others' supercategory as a category with no boxes, which is no class.
  std::vector<std::string> number_categories() {
    if (std::ssize(categories_) > BoxTable::kMostLabels)
      reject("{}: it has more than {} categories; give fewer", path_.string(), BoxTable::kMostLabels);
    std::set<int64_t> used;
    for (const Annotation& annotation : annotations_) used.insert(annotation.category);
    std::set<std::string> parents;
    for (const auto& [id, category] : categories_) parents.insert(category.parent);
    std::vector<std::string> names;
    std::map<std::string, int32_t> by_name;
    for (const auto& [id, category] : categories_) {
      if (category.parent == "none" && parents.contains(category.name) && !used.contains(id)) continue;
      const auto [known, is_new] = by_name.try_emplace(category.name, static_cast<int32_t>(names.size()));
      if (is_new) names.push_back(category.name);
      labels_[id] = known->second;
    }
    return names;
  }

  // The file does not say where its images are. instances_val2017.json has them in ../val2017, and others beside it.
  fs::path folder_of_images() const {
    const fs::path here = path_.parent_path();
    const std::string stem = path_.stem();
    const std::string split = stem.substr(stem.rfind('_') + 1);
    const fs::path above = here.has_parent_path() && here.filename() != ".." ? here.parent_path() : here / "..";
    for (const fs::path& folder : {here / split, here / "images" / split, here, here / "images", here / "data",
                                   above / split, above / "images" / split, above / "images", above}) {
      if (is_file(folder / images_[0].file)) return folder;
    }
    reject(
        "{}: the image {:?} is not beside this file, nor in a folder 'images' or {:?} beside or above it; put it there",
        place_of(images_[0].entry), images_[0].file.string(), split);
  }

  fs::path path_;
  std::vector<Image> images_;
  std::vector<Annotation> annotations_;
  Outlines outlines_;
  std::map<int64_t, Category> categories_;
  std::set<int64_t> listed_images_;
  std::unordered_map<int64_t, int32_t> labels_;
  std::unordered_map<std::string, int64_t> other_ids_;
};

// JSON Lines may have the same suffix. Its first line is a whole object that lacks COCO's lists.
bool looks_like_coco(std::string_view text) {
  text = trimmed(text);
  const std::string_view first = trimmed(text.substr(0, text.find('\n')));
  const std::string_view object = first.ends_with('}') ? first : text;
  const auto has = [&](std::string_view key) { return object.find(key) != std::string_view::npos; };
  return text.starts_with('{') && has("\"images\"") && has("\"file_name\"") &&
         (has("\"categories\"") || has("\"annotations\""));
}

}  // namespace

std::optional<Table> read_coco_file(const fs::path& path, const DatasetOptions& options) {
  if (!is_file(path)) return std::nullopt;
  Array bytes = read_bytes(path);
  if (!has_byte_order_mark(bytes) && !looks_like_coco(text_of(bytes))) return std::nullopt;
  bytes = decoded_text(bytes, options.encoding, path);
  if (!looks_like_coco(text_of(bytes))) return std::nullopt;
  return CocoFile(path, text_of(bytes)).as_table(options);
}

std::optional<Table> read_coco_folder(const fs::path& folder, const DatasetOptions& options) {
  if (const fs::path own = first_present(folder, {"_annotations.coco.json", "annotations.json"}); !own.empty())
    return read_coco_file(own, options);
  std::set<fs::path> files;
  for_each_file(folder / "annotations", ".json", [&](const fs::path& path) { return files.insert(path).second; });
  Table table{.source = folder, .options = options};
  DatasetOptions of_split = options;
  of_split.split.clear();
  for (const fs::path& file : files) {
    std::string word = file.stem();
    if (word.starts_with("instances_")) word.erase(0, word.find('_') + 1);
    const std::string split = split_named(word.substr(0, word.find_last_not_of("0123456789") + 1));
    if (split.empty()) continue;
    table.splits[split] = [file, of_split] {
      if (auto part = read_coco_file(file, of_split)) return *std::move(part);
      reject("{}: it lacks COCO's lists of images and categories; correct it", file.string());
    };
  }
  return table.splits.empty() ? std::nullopt : std::optional(table);
}

}  // namespace burnish::data
