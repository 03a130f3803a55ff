#include <algorithm>
#include <pugixml.hpp>
#include <set>

#include "core/errors.h"
#include "data/boxes/box_files.h"
#include "data/boxes/box_table.h"
#include "data/boxes/label_files.h"
#include "data/bytes.h"
#include "data/text.h"
#include "data/tokenizer/unicode.h"

// An XML file for each image, as Pascal VOC and labelImg have.
namespace burnish::data {
namespace {

namespace fs = std::filesystem;

class VocFile {
 public:
  VocFile(const fs::path& path, const std::string& encoding) : path_(path), bytes_(read_bytes(path)) {
    // Without an encoding nothing is decoded, since only the names matter and tools write other paths as they like.
    if (!encoding.empty() || has_byte_order_mark(bytes_)) bytes_ = decoded_text(bytes_, encoding, path_);
    const bool is_decoded = !encoding.empty() || valid_utf8_length(text_of(bytes_)) == bytes_.bytes();
    parsed_ = document_.load_buffer(bytes_.data(), bytes_.bytes(), pugi::parse_default,
                                    is_decoded ? pugi::encoding_utf8 : pugi::encoding_auto);
  }

  /// Null unless the file is well-formed and VOC's.
  pugi::xml_node annotation() const { return parsed_ ? document_.child("annotation") : pugi::xml_node(); }

  void require_annotation() const {
    if (!parsed_) reject("{}: it is not valid XML ({}); correct it", place_at(parsed_.offset), parsed_.description());
    if (!annotation()) reject("{}: it has no <annotation>, so it is not in VOC's format; replace it", path_);
  }

  std::string place_of(const pugi::xml_node& node) const { return place_at(node.offset_debug()); }

  double number_in(const pugi::xml_node& parent, const char* name) const {
    if (const auto number = coordinate_in(parent.child_value(name))) return *number;
    reject("{}: <{}> needs a number in <{}>; correct it", place_of(parent.child(name) ? parent.child(name) : parent),
           parent.name(), name);
  }

 private:
  std::string place_at(ptrdiff_t offset) const {
    const std::string_view before = text_of(bytes_).substr(0, std::max<ptrdiff_t>(offset, 0));
    return fmt::format("{}: line {}", path_, std::ranges::count(before, '\n') + 1);
  }

  std::string path_;
  Array bytes_;
  pugi::xml_document document_;
  pugi::xml_parse_result parsed_;
};

std::string name_of_object(const pugi::xml_node& object) { return composed(trimmed(object.child_value("name"))); }

struct VocFolder {
  fs::path root, annotations;
  fs::path images;  // from the root
  DatasetOptions options;
};

// Those of every file, so that all splits number them alike. A bad file is named when its own split is read.
std::set<std::string> names_in_annotations(const VocFolder& folder) {
  std::set<std::string> names;
  for_each_file(folder.annotations, ".xml", [&](const fs::path& path) {
    const VocFile file(path, folder.options.encoding);
    for (const pugi::xml_node& object : file.annotation().children("object")) names.insert(name_of_object(object));
    return true;
  });
  std::erase_if(names, [](const std::string& name) { return name.empty() || valid_utf8_length(name) < name.size(); });
  return names;
}

void add_voc_image(const VocFolder& folder, const std::string& image, const std::vector<std::string>& names,
                   BoxTable& table) {
  fs::path path = (folder.annotations / image).replace_extension(".xml");
  if (!is_file(path)) path.replace_extension(".XML");
  table.add_image(folder.images / image, is_file(path));
  if (!is_file(path)) return;
  const VocFile file(path, folder.options.encoding);
  file.require_annotation();
  const pugi::xml_node size = file.annotation().child("size");
  if (const Size recorded{size.child("height").text().as_int(), size.child("width").text().as_int()};
      recorded.area() > 0 && !table.fits_size(recorded))
    table.count("files whose <size> is not their image's, which is used", [&] { return file.place_of(size); });
  for (const pugi::xml_node& object : file.annotation().children("object")) {
    const auto name = std::ranges::find(names, name_of_object(object));
    if (name == names.end())
      reject("{}: the object has no <name> in UTF-8; give it one, or give --encoding", file.place_of(object));
    const pugi::xml_node corners = object.child("bndbox");
    if (!corners) reject("{}: the object has no <bndbox>; give it one", file.place_of(object));
    const Box box{file.number_in(corners, "xmin"), file.number_in(corners, "ymin"), file.number_in(corners, "xmax"),
                  file.number_in(corners, "ymax")};
    table.add_box({box, static_cast<int32_t>(name - names.begin())}, [&] { return file.place_of(corners); });
  }
}

// `list` has a name without its suffix on each line. If it is empty, every image is taken.
Table read_voc_split(const VocFolder& folder, const fs::path& list) {
  const std::set<std::string> sorted = names_in_annotations(folder);
  const std::vector<std::string> names(sorted.begin(), sorted.end());
  const Images images = images_below(folder.root / folder.images);
  BoxTable table(list.empty() ? folder.root : list, folder.root);
  if (list.empty()) {
    for (int64_t row = 0; row < images.rows; ++row) add_voc_image(folder, images.file(row), names, table);
    return table.finish(names, folder.options);
  }
  std::map<std::string, int64_t, std::less<>> rows;
  for (int64_t row = 0; row < images.rows; ++row) rows.emplace(fs::path(images.file(row)).replace_extension(), row);
  for_each_line(list, folder.options.encoding, [&](std::string_view line, int64_t number) {
    auto found = rows.find(line);
    if (found == rows.end()) found = rows.find(with_slashes(line).stem().string());
    if (found == rows.end()) {
      reject("{}: line {}: {} has no image named {:?}; correct the line, or remove it", list.string(), number,
             (folder.root / folder.images).string(), line);
    }
    add_voc_image(folder, images.file(found->second), names, table);
  });
  return table.finish(names, folder.options);
}

bool holds_voc_files(const fs::path& folder, const std::string& encoding) {
  bool holds = false;
  for_each_file(folder, ".xml", [&](const fs::path& path) { return !(holds = VocFile(path, encoding).annotation()); });
  return holds;
}

}  // namespace

std::optional<Table> read_voc_folder(const fs::path& root, const DatasetOptions& options) {
  VocFolder folder{root, first_present(root, {"Annotations", "annotations"}),
                   first_present(root, {"JPEGImages", "images", "Images"}).filename(), options};
  if (folder.images.empty() || !holds_file_with(folder.annotations, ".xml")) {
    if (!holds_voc_files(root, options.encoding)) return std::nullopt;
    folder = {root, root, {}, options};
  }
  const fs::path lists = root / "ImageSets" / "Main";
  Table table{.source = root, .options = options};
  VocFolder part = folder;
  part.options.split.clear();
  // trainval holds the validation images too.
  const bool has_own_train = is_file(lists / "train.txt") || !is_file(lists / "trainval.txt");
  for (const auto& [split, name] :
       {std::pair("train", has_own_train ? "train.txt" : "trainval.txt"),
        std::pair("validation", has_own_train ? "val.txt" : ""), std::pair("test", "test.txt")}) {
    if (is_file(lists / name)) table.splits[split] = [part, list = lists / name] { return read_voc_split(part, list); };
  }
  return table.splits.empty() ? read_voc_split(folder, {}) : table;
}

}  // namespace burnish::data
