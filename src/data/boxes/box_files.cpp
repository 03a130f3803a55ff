#include "data/boxes/box_files.h"

#include "data/boxes/label_files.h"

namespace burnish::data {

std::optional<Table> read_boxes(const std::string& path, const DatasetOptions& options) {
  std::optional<Table> table;
  if (is_folder(path)) {
    for (const auto read : {read_yolo_folder, read_coco_folder, read_voc_folder}) {
      if (!table) table = read(path, options);
    }
  } else if (has_suffix(path, ".yaml") || has_suffix(path, ".yml")) {
    table = read_yolo_yaml(path, options);
  } else if (has_suffix(path, ".json")) {
    table = read_coco_file(path, options);
  }
  return table;
}

}  // namespace burnish::data
