#pragma once

#include <unordered_map>

#include "tasks/task.h"

namespace burnish::run {

/// Where a task's pictures of its answers go: a PNG file for each sample, in the folder and in each of its subfolders.
class PictureFolder {
 public:
  /// Makes the folders. Before that, it rejects a path where a picture would replace one of the data's, or any file
  /// that burnish did not write.
  PictureFolder(std::string path, std::vector<std::string> subfolders, const feed::Loader& loader);

  /// `drawings` has one for each subfolder. Each file appears whole or not at all. Gives their name.
  std::string write(int64_t sample, const std::vector<tasks::Drawing>& drawings) const;

 private:
  std::string stem_of(int64_t sample) const;
  std::string name_of(int64_t sample) const;
  void part_equal_stems(int64_t samples);
  void require_harmless(const feed::Loader& loader) const;

  std::string path_;
  std::vector<std::string> subfolders_;
  data::RowText file_of_;
  std::unordered_map<int64_t, std::string> renamed_;  // the samples whose stem another has too
};

}  // namespace burnish::run
