#pragma once

#include "model/network.h"

// An exporter's folder: one ONNX file, or an encoder and its decoders, with the files that describe them.
namespace burnish::model {

/// Rejects a folder with no model, with several that do not belong together, or with a part missing.
Network load_folder(const std::string& folder, const runtime::Target& target);

/// One of the ONNX files that a network is saved as.
struct SavedGraph {
  std::string source;  // the file that it was loaded from
  importer::ModelFile::Loaded contents;
  importer::Metadata metadata;
};

/// The graphs, and then their twins.
std::vector<std::string> graph_paths(const Network& network);

/// The one at this position in `graph_paths`, with the weights as they are now. Rejects a twin with a weight that
/// trains, where it cannot tell which of its graph's that is.
SavedGraph graph_to_save(const Network& network, size_t position);

/// A file that describes a model, such as config.json.
struct Companion {
  std::string name;  // may start with a folder
  std::string source;

  /// With the network's patch, and its classes.
  std::string contents(const Network& network) const;
};

/// Those of a known name that lie with the model, and those that only a patch makes.
std::vector<Companion> companions_of(const Network& network);

/// Adds a JSON merge patch for the file of this name.
void patch_settings(Network& network, const std::string& name, const std::string& patch);

}  // namespace burnish::model
