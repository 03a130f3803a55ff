#include "data/formats/arrow_files.h"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>

#include "core/errors.h"
#include "core/modules.h"
#include "data/bytes.h"
#include "data/formats/arrow_table.h"
#include "data/text.h"

namespace burnish::data {
namespace {

void append_arrow_file(ArrowTable& table, const Array& bytes, const std::string& path) {
  void* module = dlopen(module_path("libburnish_arrow.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = module == nullptr ? nullptr : dlsym(module, "burnish_arrow_open");
  if (entry == nullptr) {
    reject(
        "{}: the module for Parquet and Arrow cannot be loaded: {}; put Arrow's libparquet on LD_LIBRARY_PATH, or "
        "save the table as CSV or JSON Lines",
        path, dlerror());
  }
  const Scan scan(bytes);
  ArrowArrayStream stream{};
  if (const char* fault = reinterpret_cast<decltype(&burnish_arrow_open)>(entry)(bytes.data(), bytes.bytes(), &stream))
    reject("{}: it cannot be read: {}; write or download it again", path, fault);
  table.append(stream, path);
}

bool names_a_shard(const std::filesystem::path& path) {
  return path.extension() == ".parquet" || path.extension() == ".arrow";
}

// As in data/train-00000-of-00002.parquet, or train/0000.parquet. The last word that names one counts.
std::string split_of_shard(const std::string& path) {
  std::string split;
  for (size_t begin = 0, end = 0; begin < path.size(); begin = end + 1) {
    end = std::min(path.find_first_of("/-_.", begin), path.size());
    if (std::string named = split_named(path.substr(begin, end - begin)); !named.empty()) split = std::move(named);
  }
  return split;
}

void join_shards(const std::vector<std::string>& shards, Table& table) {
  ArrowTable rows(table.source);
  for (const std::string& shard : shards) append_arrow_file(rows, read_bytes(shard), shard);
  if (shards.size() > 1)
    table.notes.push_back(fmt::format("{}: the rows of {} files are joined, from {} to {}", table.source, shards.size(),
                                      shards.front(), shards.back()));
  table.columns = rows.finish();
  table.set_ignored_aside();
}

}  // namespace

bool is_arrow(const Array& bytes) {
  const std::string_view start = text_of(bytes);
  using namespace std::string_view_literals;
  const bool is_parquet = start.starts_with("PAR1") && (start.ends_with("PAR1") || looks_binary(bytes));
  return is_parquet || start.starts_with("ARROW1\0\0"sv) || start.starts_with("\xFF\xFF\xFF\xFF");
}

std::vector<Column> read_arrow(const Array& bytes, const std::string& path) {
  ArrowTable rows(path);
  append_arrow_file(rows, bytes, path);
  return rows.finish();
}

std::vector<std::string> arrow_shards_in(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (!fs::is_directory(path, error)) {
    const std::vector<std::string> parts = paths_in(path);
    return parts.size() > 1 && std::ranges::all_of(parts, names_a_shard) ? parts : std::vector<std::string>();
  }
  std::vector<std::string> shards;
  for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
    const fs::path& file = entry->path();
    const std::string name = file.filename();
    // The datasets library keeps its intermediate results beside the data.
    if (name.starts_with('.') || name.starts_with('_') || name.starts_with("cache-")) {
      entry.disable_recursion_pending();
    } else if (std::error_code ignored; entry->is_directory(ignored)) {
      if (name.find('=') != std::string::npos && !fs::is_empty(file, ignored) &&
          names_a_shard(fs::directory_iterator(file, ignored)->path()))
        reject("{}: its folders' names hold a column, as in {}; write it again without partitions", path, name);
    } else if (names_a_shard(file)) {
      shards.push_back(file);
    } else if (file.has_extension() && file.extension() != ".json" && file.extension() != ".md") {
      return {};
    }
  }
  std::ranges::sort(shards);
  return shards;
}

void read_arrow_shards(const std::vector<std::string>& shards, Table& table) {
  std::error_code ignored;
  std::map<std::string, std::vector<std::string>> by_split;
  const bool is_folder = std::filesystem::is_directory(table.source, ignored);
  for (const std::string& shard : shards)
    by_split[is_folder ? split_of_shard(shard.substr(table.source.size())) : ""].push_back(shard);
  if (by_split.size() == 1) return join_shards(shards, table);
  for (const std::string& shard : by_split[""])
    table.notes.push_back(fmt::format("{}: its name is of no split, so it is skipped", shard));
  by_split.erase("");
  Table part{.source = table.source, .notes = table.notes, .options = table.options};
  part.options.split.clear();
  for (const auto& [split, files] : by_split) {
    table.splits[split] = [part, files] {
      Table rows = part;
      if (files.size() == 1) rows.source = files[0];
      join_shards(files, rows);
      return rows;
    };
  }
}

}  // namespace burnish::data
