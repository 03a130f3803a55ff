#include "data/image/pairs.h"

#include <algorithm>
#include <filesystem>
#include <unordered_map>

#include "core/errors.h"
#include "data/image/folder.h"
#include "data/image/picture.h"
#include "data/text.h"

namespace burnish::data {
namespace {

namespace fs = std::filesystem;
using FolderNames = std::initializer_list<std::string_view>;

struct PairedFolders {
  fs::path root, inputs, targets;  // the last two within the first
  bool are_masks;
};

std::string folder_among(const std::vector<std::string>& folders, FolderNames wanted) {
  for (const std::string_view name : wanted) {
    const auto found = std::ranges::find_if(folders, [&](const std::string& one) { return same_word(one, name); });
    if (found != folders.end()) return *found;
  }
  return {};
}

// A detector's data has folders of the same names, with text in them.
bool holds_png_files(const fs::path& folder) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (same_word(entry->path().extension().string(), ".png")) return true;
  }
  return false;
}

std::optional<PairedFolders> paired_among(const fs::path& root, const std::vector<std::string>& folders) {
  const std::string inputs = folder_among(folders, {"images", "image", "imgs", "img", "JPEGImages", "inputs", "input"});
  if (!inputs.empty()) {
    if (const std::string masks = folder_among(folders, {"masks", "mask", "SegmentationClass"}); !masks.empty())
      return PairedFolders{root, inputs, masks, true};
    if (const std::string targets = folder_among(folders, {"targets", "target"}); !targets.empty())
      return PairedFolders{root, inputs, targets, false};
    const std::string labels = folder_among(folders, {"labels", "label", "annotations"});
    if (!labels.empty() && holds_png_files(root / labels)) return PairedFolders{root, inputs, labels, true};
  }
  const std::string low = folder_among(folders, {"lr"}), high = folder_among(folders, {"hr"});
  return low.empty() || high.empty() ? std::nullopt : std::optional(PairedFolders{root, low, high, false});
}

std::string stem_within(const fs::path& folder, const fs::path& file) {
  return composed(file.lexically_relative(folder).replace_extension().string());
}

// "7_mask" and "7x2" both give "7".
std::string without_role(const std::string& stem) {
  for (const std::string_view role : {"_mask", "-mask", ".mask", "_gt", "_label", "_L", "_seg", "_segmentation",
                                      "_image", "_img", "_input", "_target", "_lr", "_hr", "x2", "x3", "x4", "x8"}) {
    if (stem.size() > role.size() && same_word(std::string_view(stem).substr(stem.size() - role.size()), role))
      return stem.substr(0, stem.size() - role.size());
  }
  return stem;
}

// For each image, its partner's row, or -1.
Axes partners_of(const PairedFolders& folders, const Images& images, const Images& targets) {
  std::unordered_map<std::string, int64_t> by_stem, by_bare_stem;
  for (int64_t row = 0; row < targets.rows; ++row) {
    const std::string stem = stem_within(folders.targets, targets.file(row));
    if (const auto [known, is_new] = by_stem.emplace(stem, row); !is_new)
      reject("{}: {:?} and {:?} are for the same image; remove one", folders.root.string(), targets.file(known->second),
             targets.file(row));
    if (const auto [known, is_new] = by_bare_stem.emplace(without_role(stem), row); !is_new) known->second = -1;
  }
  Axes partners(images.rows, -1);
  for (int64_t row = 0; row < images.rows; ++row) {
    const std::string stem = stem_within(folders.inputs, images.file(row));
    if (const auto same = by_stem.find(stem); same != by_stem.end()) {
      partners[row] = same->second;
    } else if (const auto bare = by_bare_stem.find(without_role(stem)); bare != by_bare_stem.end()) {
      partners[row] = bare->second;
    }
  }
  return partners;
}

Column rows_of(Column column, Axes chosen) {
  const auto rows = std::make_shared<const Axes>(std::move(chosen));
  const Images all = *column.as<Images>();
  column.kind = Images{std::ssize(*rows), [rows, at = all.at](int64_t row) { return at((*rows)[row]); },
                       [rows, file = all.file](int64_t row) { return file((*rows)[row]); }};
  return column;
}

std::vector<Column> read_pairs(const PairedFolders& folders, Table& table) {
  const Column images = list_images(folders.root, folders.inputs, table.notes);
  std::error_code ignored;
  if (!fs::is_directory(folders.root / folders.targets, ignored)) return {images};
  Column targets = list_images(folders.root, folders.targets, table.notes);
  targets.name = folders.are_masks ? "label" : "target";
  const std::string_view noun = folders.are_masks ? "mask" : "target";

  Axes partners = partners_of(folders, *images.as<Images>(), *targets.as<Images>());
  const int64_t first_missing = std::ranges::find(partners, -1) - partners.begin();
  Axes paired;
  std::vector<bool> is_taken(targets.rows());
  for (int64_t row = 0; row < images.rows(); ++row) {
    if (partners[row] < 0) continue;
    paired.push_back(row);
    is_taken[partners[row]] = true;
  }
  if (paired.empty())
    reject("{}: no image has a {} of its name, as with {} and {}; give each pair one name", table.source, noun,
           images.place_of(0), targets.place_of(0));
  if (const auto spare = std::ranges::count(is_taken, false); spare > 0)
    table.notes.push_back(
        fmt::format("{}: there is no image for {} of the {}s, such as {}", table.source, spare, noun,
                    targets.place_of(std::find(is_taken.begin(), is_taken.end(), false) - is_taken.begin())));
  std::erase(partners, -1);
  const int64_t missing = images.rows() - std::ssize(paired);
  std::vector<Column> columns{rows_of(images, std::move(paired)), rows_of(targets, std::move(partners))};
  if (missing == 0) return columns;

  Table labelled{table.source, std::move(columns), table.notes, table.options};
  labelled.notes.push_back(
      fmt::format("warning: {}: the {} is missing for {} of the {} images, such as {}; they are skipped", table.source,
                  noun, missing, images.rows(), images.place_of(first_missing)));
  table.labelled_rows = [labelled] { return labelled; };
  return {images};
}

}  // namespace

std::optional<std::vector<Column>> read_paired_folders(const std::string& path,
                                                       const std::vector<std::string>& subfolders, Table& table) {
  const std::optional<PairedFolders> folders = paired_among(path, subfolders);
  if (!folders) return std::nullopt;
  const std::vector<std::string> inner = folders_in(folders->root / folders->inputs);
  if (inner.empty() || std::ranges::any_of(inner, &std::string::empty, split_named)) return read_pairs(*folders, table);
  DatasetOptions options = table.options;
  options.split.clear();
  for (const std::string& name : inner) {
    const PairedFolders part{path, folders->inputs / name, folders->targets / name, folders->are_masks};
    table.splits[split_named(name)] = [part, options] {
      Table split{.source = part.root / part.inputs, .options = options};
      split.columns = read_pairs(part, split);
      return split;
    };
  }
  return std::vector<Column>();
}

}  // namespace burnish::data
