#include "checkpoint/assignment.h"
#include "fuzz/support/files.h"
#include "fuzz/targets.h"
#include "run/inference.h"
#include "run/run.h"
#include "support/text_models.h"

namespace burnish::fuzz {
namespace {

using checkpoint::Safetensors;

const model::Network& network() {
  static const model::Network kNetwork = [] {
    const std::string bytes = model_from_text(
        "(float[N,2] x) => (float[N,2] y) <float[2,2] v = {}, float[2,2] w = {}> { h = MatMul(x, v) y = MatMul(h, w) "
        "}");
    return model::Network::of(importer::ModelFile::parse(std::as_bytes(std::span(bytes)), "the model"), {.threads = 1});
  }();
  return kNetwork;
}

void train_in(const std::string& folder, int64_t steps) {
  const data::Table table{"the data",
                          {data::Column::of("x", "x", Array::of<float>({2, 2}, {1, 2, -1, 0})),
                           data::Column::of("label", "label", Array::of<int64_t>({2}, {0, 1}))}};
  run::ModelHandle model{model::Session(network())};
  run::train(model, {.table = table, .validation = table},
             {.learning_rate = 0.01, .steps = steps, .early_stopping = 3, .checkpoint_dir = folder, .resume = true},
             nullptr);
}

// The input holds only changes to a real checkpoint, which is then signed again. An empty array removes one.
void resume_with(const Safetensors& changes, const std::string& folder) {
  static const Safetensors kReal = [] {
    const Scratch scratch;
    train_in(scratch.path(), 1);
    std::map<std::string, std::string> damaged;
    return checkpoint::newest_checkpoint(scratch.path(), damaged).value().contents;
  }();
  Safetensors changed = kReal;
  for (const auto& [key, value] : changes.metadata) changed.metadata[key] = value;
  for (const auto& [name, array] : changes.arrays) changed.arrays[name] = array;
  std::erase_if(changed.arrays, [](const auto& named) { return named.second.size() == 0; });
  checkpoint::Folder(folder).save(1, changed, 1);
  try {
    train_in(folder, 2);
  } catch (const Error& error) {
    // The weights may have been anything.
    const std::string_view message = error.what();
    if (!message.starts_with("the loss became") && !message.starts_with("the validation score ended")) throw;
  }
}

void warm_start_from(const checkpoint::Source& source) {
  const Type half{DType::Float32, {1, 2}};
  const std::vector<checkpoint::Destination> destinations{
      {"w", "layer.weight", {DType::Float32, {2, 2}}}, {"v/part_0", "", half}, {"v/part_1", "", half}};
  for (const auto& [name, array] : source.arrays) array.copy();
  checkpoint::resolve(source, destinations, {});
}

}  // namespace

void safetensors(std::string_view input) {
  const std::vector<File> files = files_in(input);
  const Scratch scratch(files);
  const std::string path = scratch.path(files[0].name);
  is_accepted([&] {
    if (files[0].name == "adapter") {
      model::Network adapted = network();
      run::load_adapter(adapted, path, nullptr);
    } else if (files[0].name == "run") {
      resume_with(checkpoint::read_safetensors(path), scratch.path("checkpoints"));
    } else {
      warm_start_from(checkpoint::read_source(scratch.path()));
    }
  });
}

}  // namespace burnish::fuzz
