#pragma once

#include <string>
#include <vector>

// A model's name on the hub, and which of its repository's files it stands for.
namespace burnish::hub {

struct ModelName {
  std::string given;       // for messages
  std::string repository;  // OWNER/NAME
  std::string revision;
  std::string file;  // or a folder; empty for the usual one

  /// Rejects what is not hf:OWNER/NAME[@REVISION][/FILE].
  static ModelName parse(const std::string& name);
};

struct Selection {
  /// What to load: an ONNX file, or the folder of an encoder and its decoders.
  std::string model;

  /// All that it needs, with the graphs last.
  std::vector<std::string> files;
};

/// `listed` are the repository's files. Rejects one that has no such model, or leaves the choice open.
Selection select_files(const ModelName& name, const std::vector<std::string>& listed);

/// True for a relative path that stays within its folder.
bool stays_inside(std::string_view path);

}  // namespace burnish::hub
