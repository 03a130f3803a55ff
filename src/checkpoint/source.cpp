#include "checkpoint/source.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "checkpoint/folder.h"
#include "checkpoint/tensorflow_bundle.h"
#include "core/errors.h"
#include "core/json_limits.h"
#include "data/bytes.h"
#include "data/npz.h"
#include "onnx/model_file.h"

namespace burnish::checkpoint {
namespace {

namespace fs = std::filesystem;

// The names that a tensor may be stored under, the likeliest first.
std::vector<std::string> spellings_of(const std::string& name) {
  const std::string bare = name.ends_with(":0") ? name.substr(0, name.size() - 2) : name;
  return {name, bare, bare + "/.ATTRIBUTES/VARIABLE_VALUE", bare + ":0"};
}

NamedArrays read_shards(std::string_view index_text, const std::string& path) {
  if (const auto excess = json_excess(index_text))
    reject("{}: it {}; give an index of shards, or one shard", path, *excess);
  const auto index = nlohmann::json::parse(index_text, nullptr, false);
  if (!index.is_object() || !index.contains("weight_map") || !index["weight_map"].is_object()) {
    reject("{}: this is no index of safetensors shards, as it has no weight_map; give that index, or one shard", path);
  }
  std::map<std::string, NamedArrays> shards;
  NamedArrays arrays;
  for (const auto& [name, file] : index["weight_map"].items()) {
    if (!file.is_string()) reject("{}: it names no file for '{}'; correct the index", path, name);
    const fs::path relative = fs::path(file.get<std::string>()).lexically_normal();
    if (relative.empty() || relative.is_absolute() || *relative.begin() == "..") {
      reject("{}: it puts '{}' in a file outside its folder; keep the shards beside the index", path, name);
    }
    const std::string shard = (fs::path(path).parent_path() / relative).string();
    if (!shards.contains(shard)) shards[shard] = read_safetensors(shard).arrays;
    if (!shards[shard].contains(name))
      reject("{}: it lacks '{}', which {} puts there; copy both again", shard, name, path);
    arrays[name] = shards[shard][name];
  }
  return arrays;
}

NamedArrays read_archive(const MappedFile& file, const std::string& path) {
  if (data::text_of(file).substr(0, 256).find("data.pkl") != std::string_view::npos) {
    reject("{}: this is a PyTorch pickle; save its state_dict with safetensors.torch.save_file", path);
  }
  NamedArrays arrays;
  for (const data::Column& column :
       data::read_npz(file.array_at(0, {DType::UInt8, {std::ssize(file.bytes())}}), path)) {
    if (const auto* numbers = column.as<data::Dense>()) arrays[column.name] = numbers->array();
  }
  return arrays;
}

Source read_onnx(const std::string& path) {
  const auto [file, weights] = importer::ModelFile::load(path);
  Source source{.path = path, .is_onnx = true};
  for (size_t i = 0; i < weights.size(); ++i) {
    const importer::WeightInfo& weight = file->weights()[i];
    source.arrays[weight.name] = weights[i];
    if (!weight.alias.empty()) source.aliases[weight.alias] = weight.name;
  }
  return source;
}

Source read_file(const std::string& path) {
  constexpr size_t kHeaderStart = 8;
  const MappedFile file(path);
  const std::string_view bytes = data::text_of(file);
  if (bytes.starts_with("PK\3\4")) return {path, read_archive(file, path)};
  if (path.ends_with(".json")) return {path, read_shards(bytes, path)};
  if (bytes.starts_with("\x89HDF"))
    reject("{}: this is an HDF5 file; save the weights as a TensorFlow checkpoint", path);
  const bool has_header =
      bytes.size() > kHeaderStart && bytes.substr(kHeaderStart - 2, 3) == std::string_view("\0\0{", 3);
  if (has_header || path.ends_with(".safetensors")) return {path, read_safetensors(path).arrays};
  if (path.ends_with(".onnx") || bytes.starts_with('\x08')) return read_onnx(path);  // its first field is the version
  reject("{}: this is no checkpoint; give safetensors, .npz, ONNX, or a TensorFlow checkpoint's prefix or folder",
         path);
}

// A folder's one checkpoint, of the first kind that it has any of.
std::string only_checkpoint_in(const std::string& folder) {
  std::error_code ignored;
  for (const char* suffix : {".safetensors.index.json", ".safetensors", ".index", ".npz", ".onnx"}) {
    std::vector<std::string> names;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
      const std::string name = entry.path().filename().string();
      if (name.ends_with(suffix) && !name.starts_with('.')) names.push_back(name);
    }
    std::ranges::sort(names);
    if (names.size() > 1) reject("{}: it holds several checkpoints ({}); give one", folder, fmt::join(names, ", "));
    if (!names.empty()) return (fs::path(folder) / names[0]).string();
  }
  reject("{}: there is no checkpoint in this folder; check the path", folder);
}

std::optional<Source> read_newest(const std::string& folder) {
  std::map<std::string, std::string> damaged;
  const auto found = newest_checkpoint(folder, damaged);
  if (!found && !damaged.empty()) reject("{}", damaged.rbegin()->second);
  if (!found) return std::nullopt;
  Source source{found->path, found->contents.arrays};
  for (const auto& [path, fault] : damaged) source.warnings.push_back(path + " is damaged, so it is passed over");
  return source;
}

}  // namespace

const NamedArrays::value_type* Source::find(const std::string& name) const {
  for (const std::string& spelling : spellings_of(name)) {
    if (const auto found = arrays.find(spelling); found != arrays.end()) return &*found;
  }
  return aliases.contains(name) ? &*arrays.find(aliases.at(name)) : nullptr;
}

Source read_source(const std::string& path, const std::string& only) {
  if (path.empty()) reject("the checkpoint's path is empty; give a file or a folder");
  if (const auto prefix = find_bundle(path)) {
    const std::vector<std::string> names = spellings_of(only);
    const auto wanted = [&](const std::string& name) { return only.empty() || std::ranges::count(names, name) > 0; };
    return {*prefix, read_bundle(*prefix, wanted)};
  }
  std::error_code ignored;
  if (!fs::exists(path, ignored)) {
    reject("{0}: there is no such file or folder, and no {0}.index of a TensorFlow checkpoint; check the path", path);
  }
  if (!fs::is_directory(path, ignored)) return read_file(path);
  if (auto newest = read_newest(path)) return std::move(*newest);
  return read_source(only_checkpoint_in(path), only);
}

}  // namespace burnish::checkpoint
