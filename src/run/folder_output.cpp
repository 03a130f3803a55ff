#include "run/folder_output.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "core/atomic_file.h"
#include "core/errors.h"
#include "model/folder.h"

namespace burnish::run {
namespace {

namespace fs = std::filesystem;

// "onnx" in a model hub's layout, and else nothing.
fs::path subfolder_of(const model::Network& network) {
  const fs::path inner = fs::path(network.path).parent_path();
  return network.folder.empty() || is_same_file(inner, network.folder) ? fs::path() : inner.filename();
}

// Empty if there is none.
std::string other_model_in(const model::Network& network, const std::string& folder) {
  const Paths own = graph_files_in(network, folder);
  std::error_code ignored;
  for (const fs::path& place : {fs::path(folder), folder / subfolder_of(network)}) {
    for (const fs::directory_entry& entry : fs::directory_iterator(place, ignored)) {
      if (entry.path().extension() == ".onnx" &&
          std::ranges::none_of(own, std::bind_front(is_same_file, entry.path().string())))
        return entry.path();
    }
  }
  return {};
}

// A hidden folder inside the output, so that its files are moved into place and not copied.
class Staging {
 public:
  explicit Staging(const fs::path& folder) : folder_(folder), path_(folder / ".burnish-XXXXXX") {
    std::error_code ignored;
    fs::create_directories(folder, ignored);
    if (mkdtemp(path_.data()) == nullptr) reject("{}: cannot write in it: {}", folder.string(), std::strerror(errno));
  }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  std::string place_for(const fs::path& name) const {
    std::error_code ignored;
    fs::create_directories((path_ / name).parent_path(), ignored);
    return path_ / name;
  }

  void commit() const {
    std::error_code error, ignored;
    const std::vector<fs::path> staged{fs::recursive_directory_iterator(path_, error), {}};
    for (const fs::path& from : staged) {
      const fs::path to = folder_ / from.lexically_relative(path_);
      if (fs::is_directory(from, ignored)) {
        fs::create_directory(to, error);
      } else {
        if (fs::exists(to, ignored)) fs::permissions(from, fs::status(to, ignored).permissions(), ignored);
        fs::rename(from, to, error);
      }
      if (error) fail("{}: cannot write it: {}", to.string(), error.message());
    }
    if (error) fail("{}: cannot write in it: {}", folder_.string(), error.message());
  }

 private:
  fs::path folder_;
  std::string path_;
};

}  // namespace

// A folder that holds other models keeps their settings, so a single graph goes there as a file.
bool takes_whole_folder(const model::Network& network, const std::string& path) {
  std::error_code ignored;
  const bool names_folder = path.ends_with('/') || (fs::exists(path, ignored) ? fs::is_directory(path, ignored)
                                                                              : !fs::path(path).has_extension());
  if (network.graphs.size() == 1)
    return names_folder && !network.folder.empty() && path != "-" && other_model_in(network, path).empty();
  if (!names_folder || path == "-")
    reject("{}: an encoder and its decoders are several files; name a folder for them, such as tuned/", path);
  return true;
}

Paths graph_files_in(const model::Network& network, const std::string& folder) {
  Paths files = model::graph_paths(network);
  for (std::string& file : files) file = folder / subfolder_of(network) / fs::path(file).filename();
  return files;
}

void require_savable(const model::Network& network, const std::string& folder) {
  if (const std::string other = other_model_in(network, folder);
      !other.empty() && !is_same_file(folder, network.folder))
    reject("{}: it holds {}, which would be taken for a part of this model; choose another folder", folder, other);
  for (size_t twin = 0; twin < network.twins.size(); ++twin)
    model::graph_to_save(network, network.graphs.size() + twin);
}

void save_folder(const model::Network& network, const std::string& folder) {
  require_savable(network, folder);
  const Staging staging(folder);
  for (size_t position = 0; position < model::graph_paths(network).size(); ++position) {
    const auto [source, contents, metadata] = model::graph_to_save(network, position);
    contents.file->save(staging.place_for(subfolder_of(network) / fs::path(source).filename()), contents.weights,
                        metadata);
  }
  for (const model::Companion& companion : model::companions_of(network)) {
    AtomicFile file(staging.place_for(companion.name),
                    mode_of_copy(companion.source.empty() ? network.path : companion.source));
    file.write(companion.contents(network));
    file.commit();
  }
  staging.commit();
}

}  // namespace burnish::run
