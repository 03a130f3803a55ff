#pragma once

#include <variant>

#include "checkpoint/safetensors.h"
#include "onnx/edits/head.h"
#include "onnx/edits/low_rank.h"
#include "onnx/model_file.h"
#include "runtime/function.h"

namespace burnish::model {

struct Parameter {
  importer::WeightInfo info;
  Array value;  // absent while a trainer holds it

  /// A row of an embedding table that stands for padding, and gets no gradient.
  std::optional<int64_t> padding_row;
};

/// Where one of a graph's weights is in the store of parameters.
struct Binding {
  size_t parameter = 0;
  Axes order;  // of the parameter's axes in the weight; empty if they are the same
};

struct Graph {
  std::shared_ptr<const importer::ModelFile> file;
  std::vector<Binding> weights;  // in the order of the file's

  /// Two files may use one name. So in a model of several graphs, these go before each weight's name and its alias.
  std::string prefix, alias_prefix;

  /// One of the file's weights, as the store names it.
  importer::WeightInfo in_store(importer::WeightInfo weight) const;
};

/// Another export of a graph, such as the decoder with a past. It is never run, and is saved with that graph's weights.
struct Twin {
  size_t graph = 0;
  std::shared_ptr<const importer::ModelFile> file;

  /// For each of its weights: the name that it has in the graph's file, or else its own value.
  std::vector<std::variant<std::string, Array>> weights;
};

/// LoRA's factors, while they are still nodes and weights of their own.
struct Lora {
  int64_t rank = 0;
  std::vector<importer::LoraFactors> layers;                              // with the store's names
  std::vector<std::shared_ptr<const importer::ModelFile>> files_without;  // for each graph
};

/// A model: one or more graphs over one store of named parameters. Copies share the parameters' memory.
struct Network {
  std::vector<Graph> graphs;
  std::vector<Parameter> parameters;
  runtime::Target target;

  /// What the file will be saved with.
  importer::Metadata metadata;

  /// Where the files that come with the model are looked for. Empty for a model from memory.
  std::string path;

  /// The exporter's folder, if that is what was loaded.
  std::string folder;
  std::vector<Twin> twins;

  /// JSON merge patches for the files that come with the model, by their names: what training has outdated in them.
  std::map<std::string, std::string> settings_patches;

  /// The adapters that were applied to it, which an output must not replace.
  std::vector<std::string> adapter_paths;

  /// The tokenizer.json that it was last trained with.
  std::string tokenizer_path;

  /// A last layer that is new, and its number of outputs.
  std::optional<importer::Head> head;
  int64_t head_outputs = 0;

  std::optional<Lora> lora;

  /// What tells this model from the file that was loaded, if that is LoRA's work alone.
  std::shared_ptr<const checkpoint::Safetensors> adapter;

  /// `path` is an ONNX file, or a folder that holds one, or a folder with an encoder and its decoders. The encoder is
  /// then the first graph, and the decoder for whole sequences the second.
  static Network load(const std::string& path, const runtime::Target& target);
  static Network of(importer::ModelFile::Loaded loaded, const runtime::Target& target);

  /// Makes the store anew, from a file and its weights for each graph. That ends the ties within a graph. A table that
  /// several graphs look up is one parameter.
  void restock(std::vector<importer::ModelFile::Loaded> files);

  /// The first graph's, which takes the data.
  const importer::ModelFile& file() const { return *graphs[0].file; }

  /// A graph's weights as its file stores them.
  Arrays weights_of(size_t graph = 0) const;

  /// Absent if no parameter has this name.
  std::optional<size_t> position_of(std::string_view name) const;

  /// True for a weight of the new head, and for a LoRA factor.
  bool is_new(const std::string& name) const;

  /// Changes a graph. The weights that it leaves alone keep their parameters, and so stay shared.
  void edit(const std::function<void(importer::Editor&)>& change, size_t graph = 0);

  /// Drops the parameter `copy`. The graphs that read it then read `original`, with its axes in this order.
  void tie(size_t copy, size_t original, const Axes& order);

  /// Drops every graph but the first.
  void keep_first_graph();

  /// The number of samples that the file fixes for its inputs, or zero if that is free.
  int64_t fixed_batch() const;

  /// Copies the weights that lie in mapped files, so that a change to those can do no harm.
  void own_weights();
};

/// "'a', 'b', 'c' and 4 more".
std::string listed_names(const Network& network, const std::vector<size_t>& positions);

}  // namespace burnish::model
