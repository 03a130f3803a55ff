#include "run/outputs.h"

#include <fmt/ranges.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "burnish/detail/text.h"
#include "core/atomic_file.h"
#include "core/errors.h"
#include "data/text.h"
#include "feed/text_reading.h"
#include "model/folder.h"

namespace burnish::run {
namespace {

namespace fs = std::filesystem;

void require_suffix(const std::string& path, const Paths& suffixes) {
  constexpr std::array kWellKnown{
      ".onnx", ".ort",     ".safetensors", ".npz",  ".npy",  ".csv",    ".tsv",   ".json", ".jsonl", ".txt", ".html",
      ".htm",  ".pt",      ".pth",         ".ckpt", ".pb",   ".tflite", ".keras", ".gguf", ".pkl",   ".h5",  ".hdf5",
      ".mat",  ".parquet", ".arrow",       ".xls",  ".xlsx", ".xml",    ".yaml",  ".yml",  ".toml",  ".md",  ".pdf",
      ".png",  ".jpg",     ".jpeg",        ".bmp",  ".gif",  ".webp",   ".tif",   ".tiff", ".svg",   ".wav", ".mp3",
      ".flac", ".mp4",     ".zip",         ".tar",  ".gz",   ".py",     ".cpp"};
  const std::string suffix = fs::path(path).extension();
  const auto is_this = [&](std::string_view other) { return data::same_word(suffix, other); };
  if (std::ranges::any_of(suffixes, is_this) || std::ranges::none_of(kWellKnown, is_this)) return;
  reject("{}: this command does not write {} files; name a {} file", path, suffix, fmt::join(suffixes, " or "));
}

}  // namespace

Paths files_of(const model::Network& network) {
  Paths files = model::graph_paths(network);
  for (const model::Graph& graph : network.graphs)
    std::ranges::copy(graph.file->side_files(), std::back_inserter(files));
  for (const model::Twin& twin : network.twins) std::ranges::copy(twin.file->side_files(), std::back_inserter(files));
  files.insert(files.end(), network.adapter_paths.begin(), network.adapter_paths.end());
  files.push_back(feed::tokenizer_beside(network.path));
  for (const model::Companion& companion : model::companions_of(network)) files.push_back(companion.source);
  return files;
}

Paths files_of(const data::Table& table) {
  Paths files = data::paths_in(table.source);
  files.push_back(table.options.tokenizer);
  return files;
}

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code ignored;
  const auto resolved = [&](const std::string& file) { return fs::weakly_canonical(fs::absolute(file), ignored); };
  return !a.empty() && !b.empty() && (fs::equivalent(a, b, ignored) || resolved(a) == resolved(b));
}

void require_output(const std::string& path, const Paths& read, const Paths& suffixes) {
  if (path == "-") reject("burnish does not write a file to standard output; name one in place of -");
  std::error_code ignored;
  if (fs::is_fifo(path, ignored)) return;  // opening it would wait for its reader, and closing it would end that
  const AtomicFile never_committed(path);
  if (fs::is_character_file(path, ignored)) return;
  if (std::ranges::any_of(read, std::bind_front(is_same_file, path)))
    reject("{}: the command also uses this file, and would overwrite it; choose another name", path);
  require_suffix(path, suffixes);
}

void require_room(const std::string& path, size_t bytes) {
  std::error_code error;
  if (fs::exists(path, error) && !fs::is_regular_file(path, error)) return;
  const fs::space_info space = fs::space(fs::absolute(path).parent_path(), error);
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_FSIZE, &limit);
  const size_t room = std::min<size_t>(error || space.capacity == 0 ? SIZE_MAX : space.available, limit.rlim_cur);
  if (bytes > room)
    reject("{}: the model takes {}, and there is room for {}; free some, or write it elsewhere", path,
           detail::bytes_text(bytes), detail::bytes_text(room));
}

}  // namespace burnish::run
