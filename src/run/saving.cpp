#include "run/saving.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "core/atomic_file.h"
#include "core/errors.h"
#include "data/bytes.h"
#include "data/tokenizer/checksum.h"
#include "feed/text_reading.h"
#include "model/adapt/peft.h"
#include "model/folder.h"
#include "run/folder_output.h"
#include "tasks/recipe.h"

namespace burnish::run {
namespace {

namespace fs = std::filesystem;

bool names_an_adapter(const std::string& path) { return path.ends_with(".safetensors"); }

std::string adapter_file_in(const std::string& path) {
  return model::names_peft_folder(path) ? (fs::path(path) / model::kPeftWeightsFile).string() : path;
}

// In a folder, the model keeps its name.
std::string model_file_for(const model::Network& network, const std::string& path) {
  std::error_code ignored;
  if (!path.ends_with('/') && !fs::is_directory(path, ignored)) return path;
  return fs::path(path) / (network.path.empty() ? "model.onnx" : fs::path(network.path).filename());
}

void copy_atomically(const std::string& from, const std::string& to) {
  AtomicFile file(to, mode_of_copy(from));
  file.write(data::text_of(MappedFile(from)));
  file.commit();
}

// Another model's tokenizer may lie there already. This one then takes the model's name, and no file is replaced.
void copy_tokenizer(const model::Network& network, const std::string& model_file) {
  const std::optional<tasks::Recipe> recipe = tasks::recorded_recipe(network);
  const std::string source =
      network.tokenizer_path.empty() ? feed::tokenizer_beside(network.path) : network.tokenizer_path;
  std::error_code ignored;
  if (!recipe || !recipe->inputs.text || !fs::is_regular_file(source, ignored) ||
      !fs::is_regular_file(model_file, ignored))
    return;
  const std::string present = feed::tokenizer_beside(model_file);
  const auto is_the_one = [&] {
    try {
      return data::tokenizer_checksum(data::Setting::read(present)) == recipe->inputs.text->tokenizer_checksum;
    } catch (const InputError&) {
      return false;
    }
  };
  const fs::path folder = fs::path(model_file).parent_path();
  if (!present.empty() && !is_same_file(present, source) && !is_the_one())
    return copy_atomically(source, folder / (fs::path(model_file).stem().string() + ".tokenizer.json"));
  for (const auto& [path, name] : data::tokenizer_files(source, network.path)) {
    if (data::file_beside(model_file, name).empty() && (present.empty() || name != "tokenizer.json"))
      copy_atomically(path, folder / name);
  }
}

// Makes a folder for as long as an output in it is checked, so that a run that is refused leaves none.
class TrialFolder {
 public:
  explicit TrialFolder(const std::string& path) {
    std::error_code ignored;
    for (fs::path folder = path; !folder.empty() && !fs::exists(folder, ignored) && folder.has_relative_path();
         folder = folder.parent_path())
      made_.push_back(folder);
    if (!made_.empty()) fs::create_directories(path, ignored);
  }
  TrialFolder(const TrialFolder&) = delete;
  TrialFolder& operator=(const TrialFolder&) = delete;
  ~TrialFolder() {
    for (const fs::path& folder : made_) rmdir(folder.c_str());
  }

 private:
  std::vector<fs::path> made_;  // the innermost first
};

size_t bytes_of(const model::Network& network) {
  size_t bytes = 0;
  const auto add = [&](const importer::ModelFile& file) {
    for (const importer::WeightInfo& weight : file.weights())
      bytes += weight.type.bytes() * bits_of(weight.type.dtype) / (8 * size_of(weight.type.dtype));
  };
  for (const model::Graph& graph : network.graphs) add(*graph.file);
  for (const model::Twin& twin : network.twins) add(*twin.file);
  return bytes;
}

// Only its owner may enter it. Empty if none can be made.
std::string rescue_folder() {
  const char* chosen = std::getenv("TMPDIR");
  std::string folder = fmt::format("{}/burnish-XXXXXX", chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp");
  return mkdtemp(folder.data()) != nullptr ? folder : "";
}

std::string write_or_rescue(const std::string& path, const std::function<void(const std::string&)>& write) {
  try {
    write(path);
    return path;
  } catch (const Error& error) {
    const std::string folder = rescue_folder();
    const std::string elsewhere = folder + "/" + fs::path(path).filename().string();  // itself, for a folder
    try {
      if (folder.empty()) throw;
      write(elsewhere);
    } catch (const Error&) {
      std::error_code ignored;
      if (!folder.empty()) fs::remove_all(folder, ignored);
      fail("{}", error.what());
    }
    fail("{}; the weights are in {} instead", error.what(), elsewhere);
  }
}

}  // namespace

void save_model(const model::Network& network, const std::string& path) {
  if (takes_whole_folder(network, path)) {
    save_folder(network, path);
    return copy_tokenizer(network, graph_files_in(network, path)[0]);
  }
  const std::string file = model_file_for(network, path);
  std::error_code ignored;
  if (file != path) fs::create_directories(path, ignored);
  if (std::ranges::any_of(network.file().side_files(), std::bind_front(is_same_file, file)))
    reject("{}: the model's weights were read from this file; choose another name", file);
  network.file().save(file, network.weights_of(), network.metadata);
  copy_tokenizer(network, file);
}

void save_adapter(const model::Network& network, const std::string& path) {
  if (!network.adapter) reject("{}: there is no adapter to write; train with LoRA first", path);
  if (model::names_peft_folder(path)) return model::write_peft_adapter(path, network);
  checkpoint::write_safetensors(path, *network.adapter);
}

WeightOutputs::WeightOutputs(const TrainOptions& options, const model::Network& network, const Paths& read)
    : sources_(network.adapter_paths) {
  sources_.insert(sources_.end(), {network.path, options.init_from});
  if (names_an_adapter(options.out)) adapters_.push_back(options.out);
  if (!options.out.empty() && adapters_.empty()) {
    // A new last layer leaves an encoder with no use for its decoders, and so it may go in a file.
    const bool may_be_file = (options.classes != 0 || options.count_classes) && options.out.ends_with(".onnx");
    is_whole_folder_ = !may_be_file && takes_whole_folder(network, options.out);
    model_ = is_whole_folder_ ? (fs::path(options.out) / "").string() : model_file_for(network, options.out);
  }
  if (!options.save_adapter.empty()) adapters_.push_back(options.save_adapter);
  if (!adapters_.empty() && options.lora == 0)
    reject("{}: only a run with LoRA has an adapter to write; add --lora RANK", adapters_.back());

  // Weights may replace those that the run starts from, as only a run that finishes lets them.
  Paths used = files_of(network);
  std::erase_if(used, [&](const std::string& file) { return std::ranges::count(sources_, file) > 0; });
  used.insert(used.end(), read.begin(), read.end());
  used.push_back(options.loss_model);
  if (is_whole_folder_) {
    const Paths files = graph_files_in(network, model_);
    if (is_same_file(files[0], network.path))
      reject("{}: the model itself lies in this folder; choose another{}", options.out,
             files.size() == 1 ? fmt::format(", or name {} to replace it", files[0]) : "");
    const TrialFolder trial(fs::path(files[0]).parent_path());
    for (const std::string& file : files) require_output(file, used, {".onnx"});
    require_room(files[0], bytes_of(network));
    require_savable(network, model_);
    used.insert(used.end(), files.begin(), files.end());
    for (const model::Companion& companion : model::companions_of(network)) used.push_back(model_ + companion.name);
  } else if (!model_.empty()) {
    if (model_ != options.out && is_same_file(model_, network.path))
      reject("{}: the model itself lies in this folder; choose another, or name {} to replace it", options.out, model_);
    const TrialFolder trial(folder_ = model_ != options.out ? options.out : "");
    require_output(model_, used, {".onnx", ".safetensors"});
    require_room(model_, bytes_of(network));
  }
  used.insert(used.end(), {model_, network.path});
  for (const std::string& adapter : adapters_) {
    const TrialFolder trial(model::names_peft_folder(adapter) ? adapter : "");
    require_output(adapter_file_in(adapter), used, {".safetensors"});
    used.push_back(adapter_file_in(adapter));
  }
  used.insert(used.end(), sources_.begin(), sources_.end());
  if (!options.log.empty()) require_output(options.log, used, {".jsonl", ".json", ".txt"});
  used.push_back(options.log);
  if (!options.report.empty()) require_output(options.report, used, {".html", ".htm"});
}

std::string WeightOutputs::path_for(const std::string& path, Outcome outcome) const {
  std::error_code ignored;
  const bool is_source = std::ranges::any_of(sources_, std::bind_front(is_same_file, path));
  if (outcome == Outcome::Finished || !fs::is_regular_file(path, ignored) ||
      (outcome == Outcome::Interrupted && !is_source))
    return path;
  for (int number = 1;; ++number) {
    fs::path beside = path;
    beside.replace_extension(fmt::format("{}{}{}", outcome == Outcome::Worse ? "worse" : "unfinished",
                                         number == 1 ? "" : fmt::format("-{}", number),
                                         fs::path(path).extension().string()));
    if (!fs::exists(beside, ignored)) return beside;
  }
}

// An unfinished run spares the model that the folder holds.
std::string WeightOutputs::folder_for(const model::Network& network, Outcome outcome) const {
  const std::string first = graph_files_in(network, model_)[0];
  if (path_for(first, outcome) == first) return model_;
  std::error_code ignored;
  const std::string stem = fs::weakly_canonical(model_, ignored).string();
  for (int number = 1;; ++number) {
    std::string beside = fmt::format("{}.{}{}/", stem, outcome == Outcome::Worse ? "worse" : "unfinished",
                                     number == 1 ? "" : fmt::format("-{}", number));
    if (!fs::exists(beside, ignored)) return beside;
  }
}

// The adapters are small, so they go first.
std::string WeightOutputs::write(const model::Network& network, Outcome outcome) const {
  Paths written;
  std::error_code ignored;
  if (!folder_.empty()) fs::create_directories(folder_, ignored);
  for (const std::string& adapter : adapters_) {
    const std::string file = path_for(adapter_file_in(adapter), outcome);
    written.push_back(write_or_rescue(file == adapter_file_in(adapter) ? adapter : file,
                                      std::bind_front(save_adapter, std::cref(network))));
  }
  if (model_.empty()) return written.empty() ? "" : written[0];
  return write_or_rescue(is_whole_folder_ ? folder_for(network, outcome) : path_for(model_, outcome),
                         std::bind_front(save_model, std::cref(network)));
}

}  // namespace burnish::run
