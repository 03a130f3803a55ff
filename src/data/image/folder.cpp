#include "data/image/folder.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <unordered_map>

#include "core/errors.h"
#include "data/bytes.h"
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
bool is_picture(const fs::path& path) {
  std::array<char, kPictureSignatureBytes> start{};
  std::ifstream file(path, std::ios::binary);
  const bool opens = file.is_open();
  const std::string_view bytes(start.data(), file.read(start.data(), start.size()).gcount());
  if (data::is_picture(bytes)) return true;
  if (is_one_of(path.extension(), {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"})) {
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

// The images' paths within the folder. They are spooled, as there may be millions.
class Listing {
 public:
  explicit Listing(fs::path root) : root_(std::move(root)) { ends_.add(int64_t{0}); }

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
      const bool is_stray = is_hidden(name) || fs::is_other(path, ignored) || !is_picture(path);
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
    if (count_ == 0)
      reject("{}: the folder holds no JPEG or PNG images; give one that does, or a file", root_.string());
    if (skipped_ > 0) {
      notes.push_back(fmt::format("{}: {} stray file{} skipped, such as '{}'", root_.string(), skipped_,
                                  skipped_ == 1 ? " is" : "s are", first_skipped_));
    }
  }

  Column finish() {
    Column images{.name = "images", .place = root_, .type = {DType::UInt8, {count_}}};
    images.unreadable = "it holds images, which fit only an input such as float32[N,3,224,224]";
    images.cell = [paths = paths_.finish(), ends = ends_.finish()](int64_t row) {
      std::array<int64_t, 2> range{};
      copy_bytes(ends, row * sizeof(int64_t), sizeof range, range.data());
      return text_at(paths, range[0], range[1] - range[0]);
    };
    images.picture = [root = root_, name = images.cell](int64_t row) { return read_picture(root / name(row)); };
    return images;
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
  std::unordered_map<std::string, int> visits_;  // of the folders that links lead to
  Spool paths_, ends_;
  int64_t count_ = 0, skipped_ = 0;
  std::string first_skipped_;
};

void require_no_splits(const fs::path& root, const std::vector<std::string>& folders) {
  const auto is_split = [&](const std::string& name) {
    return is_one_of(name, {"train", "val", "valid", "validation", "test"}) &&
           !contents_of(root / name).folders.empty();
  };
  if (std::ranges::count_if(folders, is_split) >= 2) {
    reject("{}: its folders are splits of a data set, and not classes; give one of them, such as {}", root.string(),
           (root / *std::ranges::find_if(folders, is_split)).string());
  }
}

// `ends` has the row after the last of each class.
Column labels_for(std::vector<std::string> classes, const Axes& ends, const std::string& path) {
  Column labels{.name = "label", .place = path + ", the folders' names", .type = {DType::Int64, {ends.back()}}};
  labels.unreadable = "they are the names of classes, and not numbers";
  for (const std::string& name : classes) {
    if (valid_utf8_length(name) < name.size())
      labels.unreadable_as_text = fmt::format("{:?} is not UTF-8; rename it", name);
  }
  labels.words = std::move(classes);
  labels.decode = [ends](int64_t first, int64_t count, std::byte* rows) {
    for (int64_t i = 0; i < count; ++i) {
      reinterpret_cast<int64_t*>(rows)[i] = std::ranges::upper_bound(ends, first + i) - ends.begin();
    }
  };
  return labels;
}

}  // namespace

std::vector<Column> read_image_folder(const std::string& path, std::vector<std::string>& notes) {
  const Contents top = contents_of(path);
  require_no_splits(path, top.folders);
  Listing listing(path);
  std::vector<std::string> classes;
  Axes ends;
  for (const std::string& folder : top.folders) {
    const int64_t before = listing.count();
    listing.add_tree(folder);
    if (listing.count() == before) {
      notes.push_back(fmt::format("{}: the folder '{}' holds no images, so it is not a class", path, folder));
      continue;
    }
    classes.push_back(folder);
    ends.push_back(listing.count());
  }
  if (classes.empty()) {
    listing.add_files({}, top.files);
  } else {
    for (const std::string& file : top.files) listing.skip(file);
  }
  listing.report(notes);
  if (classes.empty()) return {listing.finish()};
  return {listing.finish(), labels_for(std::move(classes), ends, path)};
}

Column read_image_file(const std::string& path) {
  Listing listing(fs::path(path).parent_path());
  listing.add(fs::path(path).filename());
  Column images = listing.finish();
  images.place = path;
  return images;
}

}  // namespace burnish::data
