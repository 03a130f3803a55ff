#include "run/picture_folder.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "core/atomic_file.h"
#include "core/errors.h"
#include "run/outputs.h"

namespace burnish::run {
namespace {

namespace fs = std::filesystem;

// Some file systems take names that differ only in their letters' case for one.
size_t folded_hash(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return std::hash<std::string>()(name);
}

// "cats/1.jpg" gives "cats_1_jpg".
std::string folder_and_name(const fs::path& file) {
  constexpr size_t kLongest = 200;
  const std::string folder = file.parent_path().filename();
  std::string name =
      (folder.empty() || folder.size() + file.filename().string().size() > kLongest ? "" : folder + "_") +
      file.filename().string();
  std::ranges::replace(name, '.', '_');
  return name;
}

}  // namespace

PictureFolder::PictureFolder(std::string path, std::vector<std::string> subfolders, const feed::Loader& loader)
    : path_(std::move(path)), subfolders_(std::move(subfolders)), file_of_(loader.file_of) {
  if (file_of_) part_equal_stems(loader.size());
  require_harmless(loader);
  for (const std::string& subfolder : subfolders_) {
    std::error_code error;
    fs::create_directories(fs::path(path_) / subfolder, error);
    if (error) reject("{}: cannot make this folder: {}; name another", path_, error.message());
  }
}

std::string PictureFolder::stem_of(int64_t sample) const {
  return file_of_ ? fs::path(file_of_(sample)).stem().string() : std::to_string(sample);
}

std::string PictureFolder::name_of(int64_t sample) const {
  const auto found = renamed_.find(sample);
  return (found == renamed_.end() ? stem_of(sample) : found->second) + ".png";
}

void PictureFolder::part_equal_stems(int64_t samples) {
  std::vector<size_t> stems(samples);
  for (int64_t sample = 0; sample < samples; ++sample) stems[sample] = folded_hash(stem_of(sample));
  std::ranges::sort(stems);
  std::unordered_map<size_t, int64_t> uses;  // of the new names
  for (int64_t sample = 0; sample < samples; ++sample) {
    if (std::ranges::equal_range(stems, folded_hash(stem_of(sample))).size() == 1) continue;
    const std::string wanted = folder_and_name(file_of_(sample));
    std::string name = wanted;
    while (std::ranges::binary_search(stems, folded_hash(name)) || !uses.try_emplace(folded_hash(name), 1).second)
      name = fmt::format("{}-{}", wanted, ++uses.try_emplace(folded_hash(wanted), 1).first->second);
    renamed_[sample] = name;
  }
}

void PictureFolder::require_harmless(const feed::Loader& loader) const {
  std::error_code ignored;
  if (!fs::exists(path_, ignored)) return;
  if (!fs::is_directory(path_, ignored)) reject("{}: this is a file, and pictures need a folder; name one", path_);

  // The data may be pictures that an earlier command wrote. Its files are named from one of these folders.
  std::set<fs::path> roots{fs::path(), fs::path(loader.table.source).parent_path(), loader.table.source};
  std::set<fs::path> read;
  for (const data::Column& column : loader.table.columns) read.insert(column.place);
  for (int64_t sample = 0; file_of_ && sample < loader.size(); ++sample) {
    for (const fs::path& root : roots) {
      const fs::path file = fs::canonical(root / file_of_(sample), ignored);
      if (!file.empty()) read.insert(file.parent_path());
    }
  }
  for (const std::string& subfolder : subfolders_) {
    const fs::path folder = fs::path(path_) / subfolder;
    if (std::ranges::any_of(read, [&](const fs::path& other) { return is_same_file(folder, other); }))
      reject("{}: the data's own pictures lie in this folder; name another, such as a new one", folder.string());
    for (int64_t sample = 0; sample < loader.size(); ++sample) {
      const fs::path file = folder / name_of(sample);
      const fs::file_status status = fs::symlink_status(file, ignored);
      if (fs::exists(status) && !(fs::is_regular_file(status) && data::is_own_png(file)))
        reject("{}: a picture would replace this file, which burnish did not write; name another folder",
               file.string());
    }
  }
}

std::string PictureFolder::write(int64_t sample, const std::vector<tasks::Drawing>& drawings) const {
  std::string name = name_of(sample);
  for (size_t i = 0; i < subfolders_.size(); ++i) {
    AtomicFile file(fs::path(path_) / subfolders_[i] / name);
    file.write(data::encode_png(drawings.at(i).picture, drawings[i].palette));
    file.commit();
  }
  return name;
}

}  // namespace burnish::run
