#include "data/boxes/labelled_box.h"
#include "data/image/picture.h"
#include "data/table.h"
#include "fuzz/support/files.h"
#include "fuzz/targets.h"

namespace burnish::fuzz {
namespace {

void use_boxes(const data::Table& table) {
  table.contents();
  for (const data::Column& column : table.columns) {
    const auto* objects = column.as<data::Boxes>();
    for (int64_t row = 0; objects != nullptr && row < objects->rows; ++row) {
      objects->at(row);
      if (objects->mask) is_accepted([&] { objects->mask(row); });
    }
  }
}

}  // namespace

// The data is named by its first file, and then by its folder.
void boxes(std::string_view input) {
  const std::vector<File> files = files_in(input);
  const Scratch scratch(files);
  for (const std::string& path : {scratch.path(files[0].name), scratch.path()}) {
    is_accepted([&] {
      const data::Table table = data::read_table(path);
      use_boxes(table);
      for (const auto& split : table.splits) is_accepted([&] { use_boxes(split.second()); });
    });
  }
}

}  // namespace burnish::fuzz
