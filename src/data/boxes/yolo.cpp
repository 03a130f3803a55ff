#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "data/boxes/box_files.h"
#include "data/boxes/box_table.h"
#include "data/boxes/label_files.h"
#include "data/bytes.h"
#include "data/text.h"

// A text file for each image, with a line of "class cx cy w h" from 0 to 1 for each object.
namespace burnish::data {
namespace {

namespace fs = std::filesystem;

struct YoloSplit {
  std::string source;
  fs::path root;
  std::vector<fs::path> entries;  // from the root: folders of images, or text files that list them
  std::vector<std::string> names;
  int64_t classes = BoxTable::kMostLabels;
  bool has_keypoints = false;
  DatasetOptions options;
};

// images/x.jpg has labels/x.txt, or else images/x.txt. Empty if it has neither.
fs::path label_file_of(const fs::path& image) {
  const fs::path beside = fs::path(image).replace_extension(".txt");
  std::string path = "/" + beside.string();
  if (const size_t folder = path.rfind("/images/"); folder != std::string::npos) {
    path = path.replace(folder, 8, "/labels/").substr(1);
    if (is_file(path)) return path;
  }
  return is_file(beside) ? beside : fs::path();
}

std::vector<double> numbers_of_row(std::string_view line, const BoxTable::Place& place) {
  constexpr size_t kShown = 40;
  std::vector<double> numbers;
  for (; !line.empty(); line = trimmed(line)) {
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    const auto number = coordinate_in(word);
    if (!number) reject("{}: {:?} is not a number; a row is 'class cx cy w h'", place(), word.substr(0, kShown));
    numbers.push_back(*number);
    line.remove_prefix(word.size());
  }
  return numbers;
}

LabelledBox object_in_row(std::string_view line, Size size, const YoloSplit& split, const BoxTable::Place& place) {
  constexpr double kExcess = 0.02;
  std::vector<double> numbers = numbers_of_row(line, place);
  if (split.has_keypoints && numbers.size() > 5) numbers.resize(5);
  if (numbers.size() < 5 || numbers.size() % 2 == 0) {
    reject("{}: it has {} numbers; a row is 'class cx cy w h', or a class and the points of a polygon", place(),
           numbers.size());
  }
  const double label = numbers[0];
  if (label != std::floor(label) || label < 0 || label >= static_cast<double>(split.classes))
    reject("{}: there is no class {}; the classes are numbered from 0 to {}", place(), label, split.classes - 1);
  for (const double share : std::span(numbers).subspan(1)) {
    if (share < -kExcess || share > 1 + kExcess)
      reject("{}: {} lies outside the image; give shares of its width and height from 0 to 1, not pixels", place(),
             share);
  }
  Box box{numbers[1] - numbers[3] / 2, numbers[2] - numbers[4] / 2, numbers[1] + numbers[3] / 2,
          numbers[2] + numbers[4] / 2};
  if (numbers.size() > 5) {
    box = {INFINITY, INFINITY, -INFINITY, -INFINITY};
    for (size_t i = 1; i < numbers.size(); i += 2) {
      box = {std::min(box.x0, numbers[i]), std::min(box.y0, numbers[i + 1]), std::max(box.x1, numbers[i]),
             std::max(box.y1, numbers[i + 1])};
    }
  }
  const Box whole = box_of(size);
  return {{box.x0 * whole.x1, box.y0 * whole.y1, box.x1 * whole.x1, box.y1 * whole.y1}, static_cast<int32_t>(label)};
}

Table read_yolo_split(const YoloSplit& split) {
  BoxTable table(split.source, split.root);
  const auto add = [&](const fs::path& file) {
    fs::path labels = label_file_of(split.root / file);
    if (labels.empty()) labels = label_file_of(fs::absolute(split.root / file));
    const Size size = table.add_image(file, !labels.empty());
    if (labels.empty()) return;
    for_each_line(labels, split.options.encoding, [&](std::string_view line, int64_t number) {
      const BoxTable::Place place = [&] { return fmt::format("{}: line {}", labels.string(), number); };
      table.add_box(object_in_row(line, size, split, place), place);
    });
  };
  for (const fs::path& entry : split.entries) {
    if (is_folder(split.root / entry)) {
      const Images images = images_below(split.root / entry);
      for (int64_t row = 0; row < images.rows; ++row) add(entry / images.file(row));
      continue;
    }
    for_each_line(split.root / entry, split.options.encoding, [&](std::string_view line, int64_t number) {
      const fs::path beside_list = entry.parent_path() / with_slashes(line);
      const fs::path file = is_file(split.root / beside_list) ? beside_list : with_slashes(line);
      if (!is_file(split.root / file))
        reject("{}: line {}: there is no image {:?}; correct the path", (split.root / entry).string(), number, line);
      add(file);
    });
  }
  return table.finish(split.names, split.options);
}

class DataYaml {
 public:
  explicit DataYaml(fs::path path, const std::string& encoding) : path_(std::move(path)) {
    try {
      top_ = YAML::Load(std::string(text_of(decoded_text(read_bytes(path_), encoding, path_))));
    } catch (const YAML::Exception& error) {
      reject("{}: line {}: it is not valid YAML ({}); correct it", path_.string(), error.mark.line + 1, error.msg);
    }
    if (!top_.IsMap()) reject("{}: it is no data.yaml; give it the keys train, val and names", path_.string());
  }

  /// Null if it is absent.
  YAML::Node operator[](const std::string& key) const {
    const YAML::Node value = top_[key];
    return value ? value : YAML::Node();
  }

  std::string place_of(const YAML::Node& node) const {
    return fmt::format("{}: line {}", path_.string(), node.Mark().line + 1);
  }

  std::string text_in(const YAML::Node& node) const {
    if (!node.IsScalar())
      reject("{}: a name or a path is needed here; correct it, or put it in quotes", place_of(node));
    return std::string(trimmed(node.Scalar()));
  }

  int64_t number_in(const YAML::Node& node, int64_t least, int64_t most) const {
    const double number = coordinate_in(text_in(node)).value_or(NAN);
    if (number != std::floor(number) || number < static_cast<double>(least) || number > static_cast<double>(most))
      reject("{}: {:?} is not a whole number from {} to {}; correct it", place_of(node), text_in(node), least, most);
    return static_cast<int64_t>(number);
  }

  std::vector<std::string> names() const {
    const YAML::Node listed = (*this)["names"];
    if (listed.IsScalar()) reject("{}: 'names' must be a list, such as [cat, dog]", place_of(listed));
    std::vector<std::string> names(listed.size());
    int64_t next = 0;
    for (const auto& entry : listed) {
      const int64_t label = listed.IsMap() ? number_in(entry.first, 0, std::ssize(names) - 1) : next++;
      const YAML::Node name = listed.IsMap() ? entry.second : static_cast<const YAML::Node&>(entry);
      if (!names[label].empty()) reject("{}: the class {} has two names; give it one", place_of(name), label);
      names[label] = composed(text_in(name));
    }
    return names;
  }

  /// Where an entry lies, from this file's folder. `path` may be from another machine, and Roboflow writes
  /// ../train/images for a folder that lies beside the file.
  fs::path find(const YAML::Node& node) const {
    const fs::path entry = with_slashes(text_in(node));
    const fs::path base = (*this)["path"].IsNull() ? fs::path() : with_slashes(text_in((*this)["path"]));
    const fs::path inner = entry.string().starts_with("../") ? entry.string().substr(3) : entry.string();
    for (const fs::path& guess : {base / entry, entry, base / inner, inner, ".." / base / entry}) {
      if (const fs::path full = path_.parent_path() / guess; is_folder(full) || is_file(full)) return guess;
    }
    reject("{}: there is no {:?}; correct it or 'path', which start at this file's folder", place_of(node),
           (path_.parent_path() / base / entry).string());
  }

 private:
  fs::path path_;
  YAML::Node top_;
};

}  // namespace

Table read_yolo_yaml(const fs::path& path, const DatasetOptions& options) {
  const DataYaml yaml(path, options.encoding);
  YoloSplit common{.root = path.parent_path(), .names = yaml.names(), .options = options};
  common.options.split.clear();
  common.has_keypoints = !yaml["kpt_shape"].IsNull();
  if (!common.names.empty()) common.classes = std::ssize(common.names);
  if (const YAML::Node count = yaml["nc"]; !count.IsNull()) {
    common.classes = yaml.number_in(count, 1, BoxTable::kMostLabels);
    if (!common.names.empty() && common.classes != std::ssize(common.names))
      reject("{}: nc is {}, but there are {} names; correct one", yaml.place_of(count), common.classes,
             common.names.size());
    while (std::ssize(common.names) < common.classes) common.names.push_back(std::to_string(common.names.size()));
  }
  Table table{.source = path, .options = options};
  for (const char* key : {"train", "validation", "valid", "val", "test"}) {
    const YAML::Node listed = yaml[key];
    if (listed.IsNull() || (listed.IsScalar() && listed.Scalar().empty())) continue;
    // A split that is never read may be absent.
    table.splits[split_named(key)] = [yaml, listed, common, source = fmt::format("{} ({})", path.string(), key)] {
      YoloSplit split = common;
      split.source = source;
      for (size_t i = 0; i < (listed.IsSequence() ? listed.size() : 1); ++i)
        split.entries.push_back(yaml.find(listed.IsSequence() ? listed[i] : listed));
      return read_yolo_split(split);
    };
  }
  if (table.splits.empty())
    reject("{}: it names no images; give it the keys train and val, each with a folder", path.string());
  return table;
}

std::optional<Table> read_yolo_folder(const fs::path& folder, const DatasetOptions& options) {
  if (const fs::path yaml = first_present(folder, {"data.yaml", "dataset.yaml", "data.yml"}); is_file(yaml))
    return read_yolo_yaml(yaml, options);
  if (!is_folder(folder / "images") || !is_folder(folder / "labels")) return std::nullopt;
  YoloSplit split{.source = folder, .root = folder, .entries = {"images"}, .options = options};
  if (const fs::path listed = first_present(folder, {"classes.txt", "labels/classes.txt"}); is_file(listed)) {
    for_each_line(listed, options.encoding,
                  [&](std::string_view name, int64_t) { split.names.push_back(composed(name)); });
    if (!split.names.empty()) split.classes = std::ssize(split.names);
  }
  Table table{.source = folder, .options = options};
  for (const char* name : {"train", "validation", "valid", "val", "test"}) {
    if (!holds_file_with(folder / "labels" / name, ".txt")) continue;
    YoloSplit part = split;
    part.source = folder / "images" / name;
    part.entries = {fs::path("images") / name};
    part.options.split.clear();
    table.splits[split_named(name)] = [part] { return read_yolo_split(part); };
  }
  if (!table.splits.empty()) return table;
  return holds_file_with(folder / "labels", ".txt") ? std::optional(read_yolo_split(split)) : std::nullopt;
}

}  // namespace burnish::data
