#include "data/image/folder.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <unordered_map>

#include "core/errors.h"
#include "data/audio/files.h"
#include "data/bytes.h"
#include "data/image/pairs.h"
#include "data/image/picture.h"
#include "data/spool.h"
#include "data/text.h"
#include "data/tokenizer/unicode.h"

namespace burnish::data {
namespace {

namespace fs = std::filesystem;

bool is_one_of(const std::string& word, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view other) { return same_word(word, other); });
}

// Such as ._cat.jpg and .ipynb_checkpoints, which hold no samples.
bool is_hidden(const std::string& name) { return name.starts_with('.') || name == "__MACOSX"; }

// A file that only has an image's name is refused now, and not hours into a run.
bool is_picture_file(const fs::path& path) {
  std::array<char, 32> start{};
  std::ifstream file(path, std::ios::binary);
  const bool opens = file.is_open();
  const std::string_view bytes(start.data(), file.read(start.data(), start.size()).gcount());
  if (is_picture(bytes)) return true;
  if (is_one_of(path.extension(),
                {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif", ".heic", ".avif"})) {
    reject_picture(path, opens ? "it is not a JPEG, PNG, BMP, WebP or TIFF file" : "it cannot be opened");
  }
  return false;
}

struct Contents {
  std::vector<std::string> files, folders;  // sorted
};

Contents contents_of(const fs::path& folder) {
  Contents contents;
  std::error_code error, ignored;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!entry->is_directory(ignored)) {
      contents.files.push_back(name);
    } else if (!is_hidden(name)) {
      contents.folders.push_back(name);
    }
  }
  if (error) reject("{}: cannot list it: {}; check the folder", folder.string(), error.message());
  std::ranges::sort(contents.files);
  std::ranges::sort(contents.folders);
  return contents;
}

// The paths of the images, or of the recordings, within the folder. They are spooled, as there may be millions.
class Listing {
 public:
  explicit Listing(fs::path root, bool of_sound = false) : root_(std::move(root)), of_sound_(of_sound) {
    ends_.add(int64_t{0});
  }

  const char* noun() const { return of_sound_ ? "recordings" : "images"; }

  int64_t count() const { return count_; }

  void add(const fs::path& file) {
    paths_.write(file.string());
    ends_.add(paths_.size());
    ++count_;
  }

  void add_files(const fs::path& folder, const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      const fs::path path = root_ / folder / name;
      std::error_code ignored;
      const bool is_stray =
          is_hidden(name) || fs::is_other(path, ignored) || !(of_sound_ ? is_sound_file(path) : is_picture_file(path));
      is_stray ? skip(folder / name) : add(folder / name);
    }
  }

  void add_tree(const fs::path& folder) {
    std::error_code ignored;
    for (fs::path above = folder; !above.empty();) {
      above = above.parent_path();
      if (fs::equivalent(root_ / above, root_ / folder, ignored)) return;  // a link that leads in a circle
    }
    require_modest(folder);
    const Contents contents = contents_of(root_ / folder);
    add_files(folder, contents.files);
    for (const std::string& inner : contents.folders) add_tree(folder / inner);
  }

  void skip(const fs::path& file) {
    if (skipped_++ == 0) first_skipped_ = file;
  }

  void report(std::vector<std::string>& notes) const {
    if (count_ == 0) reject("{}: the folder holds no images or sound; give one that does, or a file", root_.string());
    if (skipped_ > 0) {
      notes.push_back(fmt::format("{}: {} stray file{} skipped, such as '{}'", root_.string(), skipped_,
                                  skipped_ == 1 ? " is" : "s are", first_skipped_));
    }
  }

  Column finish() {
    const RowText file = [paths = paths_.finish(), ends = ends_.finish()](int64_t row) {
      std::array<int64_t, 2> range{};
      copy_bytes(ends, row * sizeof(int64_t), sizeof range, range.data());
      return text_at(paths, range[0], range[1] - range[0]);
    };
    if (of_sound_) return {"audio", root_, sound_files(root_, count_, file)};
    return {"images", root_,
            Images{count_, [root = root_, file](int64_t row) { return read_picture(root / file(row)); }, file}};
  }

 private:
  // Links can make a few folders into a tree that has no end in practice.
  void require_modest(const fs::path& folder) {
    constexpr int64_t kDeepest = 32;
    constexpr int kMostVisits = 16;
    const fs::path path = root_ / folder;
    if (std::distance(folder.begin(), folder.end()) > kDeepest) {
      reject("{}: folders nest more than {} deep here; move the images up", path.string(), kDeepest);
    }
    std::error_code ignored;
    if (fs::is_symlink(path, ignored) && ++visits_[fs::canonical(path, ignored)] > kMostVisits) {
      reject("{}: links lead to this folder more than {} times; remove them", path.string(), kMostVisits);
    }
  }

  fs::path root_;
  bool of_sound_;
  std::unordered_map<std::string, int> visits_;  // of the folders that links lead to
  Spool paths_, ends_;
  int64_t count_ = 0, skipped_ = 0;
  std::string first_skipped_;
};

// "train" may also be one class among others, so the folders are splits only if all are, or two that hold folders are.
bool add_splits(const fs::path& root, const std::vector<std::string>& folders, Table& table) {
  const auto is_split = [](const std::string& name) { return !split_named(name).empty(); };
  const auto holds_classes = [&](const std::string& name) {
    return is_split(name) && !contents_of(root / name).folders.empty();
  };
  if (folders.empty() ||
      !(std::ranges::all_of(folders, is_split) || std::ranges::count_if(folders, holds_classes) >= 2))
    return false;
  DatasetOptions options = table.options;
  options.split.clear();
  for (const std::string& name : folders) {
    if (is_split(name)) {
      table.splits[split_named(name)] = [path = root / name, options] { return read_table(path, options); };
    } else {
      table.notes.push_back(fmt::format("{}: the folder '{}' is not a split, and is skipped", root.string(), name));
    }
  }
  return true;
}

// `ends` has the row after the last of each class.
Column labels_for(const std::vector<std::string>& classes, const Axes& ends, const std::string& path) {
  const std::string place = path + ", the folders' names";
  for (const std::string& name : classes) {
    if (valid_utf8_length(name) < name.size())
      return {"label", place, Unreadable{fmt::format("{:?} is not UTF-8; rename it", name)}};
  }
  const auto class_at = [classes, ends](int64_t row) {
    return classes[std::ranges::upper_bound(ends, row) - ends.begin()];
  };
  return {"label", place, Text{ends.back(), class_at, "they are the names of classes, and not numbers"}};
}

}  // namespace

std::vector<Column> read_image_folder(const std::string& path, Table& table) {
  const Contents top = contents_of(path);
  if (add_splits(path, top.folders, table)) return {};
  if (auto pairs = read_paired_folders(path, top.folders, table)) return std::move(*pairs);
  Listing listing(path, holds_mostly_sound(path));
  std::vector<std::string> classes;
  Axes ends;
  for (const std::string& folder : top.folders) {
    const int64_t before = listing.count();
    listing.add_tree(folder);
    if (listing.count() == before) {
      table.notes.push_back(
          fmt::format("{}: the folder '{}' holds no {}, so it is not a class", path, folder, listing.noun()));
      continue;
    }
    classes.push_back(folder);
    ends.push_back(listing.count());
  }
  listing.add_files({}, top.files);
  listing.report(table.notes);
  const Column images = listing.finish();
  if (classes.empty()) return {images};
  if (images.rows() == ends.back()) return {images, labels_for(classes, ends, path)};

  Table labelled{path, {images, labels_for(classes, ends, path)}, table.notes, table.options};
  auto& kind = labelled.columns[0].kind;
  (images.as<Audio>() != nullptr ? std::get<Audio>(kind).rows : std::get<Images>(kind).rows) = ends.back();
  labelled.notes.push_back(fmt::format("{}: {} of its {}, such as {}, are in no class's folder, and are skipped", path,
                                       images.rows() - ends.back(), listing.noun(), images.place_of(ends.back())));
  table.labelled_rows = [labelled] { return labelled; };
  return {images};
}

Column list_images(const std::string& root, const std::string& folder, std::vector<std::string>& notes) {
  Listing listing(root);
  listing.add_tree(folder);
  if (listing.count() == 0)
    reject("{}: the folder holds no images; put them there", (fs::path(root) / folder).string());
  listing.report(notes);
  return listing.finish();
}

std::vector<std::string> folders_in(const std::string& path) { return contents_of(path).folders; }

Column read_image_file(const std::string& path) {
  Listing listing(fs::path(path).parent_path());
  listing.add(fs::path(path).filename());
  Column images = listing.finish();
  images.place = path;
  return images;
}

std::optional<Images> images_named_in(const Column& column, const std::string& table_path) {
  const auto* paths = column.as<Text>();
  if (paths == nullptr || paths->rows == 0) return std::nullopt;
  std::error_code ignored;
  const RowText file = [at = paths->at](int64_t row) { return std::string(trimmed(at(row))); };
  for (const fs::path& root : {fs::path(table_path).parent_path(), fs::path()}) {
    if (!fs::is_regular_file(root / file(0), ignored) || !is_picture_file(root / file(0))) continue;
    return Images{paths->rows, [root, file](int64_t row) { return read_picture(root / file(row)); }, file};
  }
  return std::nullopt;
}

std::optional<Images> images_in_array(const Dense& array) {
  Shape shape = array.type.shape;
  if (shape.size() == 3) shape.push_back(1);
  if (array.type.dtype != DType::UInt8 || shape.size() != 4) return std::nullopt;
  const bool is_planar = shape[3] != 1 && shape[3] != 3;
  if (is_planar) shape = permuted(shape, {0, 2, 3, 1});
  if ((shape[3] != 1 && shape[3] != 3) || array.type.size() == 0) return std::nullopt;
  const auto picture_at = [=](int64_t row) {
    Picture picture(shape[1], shape[2], shape[3]);
    array.read(row, 1, reinterpret_cast<std::byte*>(picture.pixels.data()));
    if (!is_planar) return picture;
    const std::vector<uint8_t> planes = picture.pixels;
    const int64_t area = shape[1] * shape[2];
    for (int64_t i = 0; i < std::ssize(planes); ++i) picture.pixels[i % area * shape[3] + i / area] = planes[i];
    return picture;
  };
  return Images{array.rows(), picture_at};
}

}  // namespace burnish::data
