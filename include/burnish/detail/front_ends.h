#pragma once

#include <memory>
#include <string>
#include <vector>

#include "burnish/model.h"

// What the command and the Python package need beyond the public API. Like all of `burnish::detail`, it may change in
// any release.
namespace burnish::detail {

/// A file that appears whole at `commit`, or not at all.
class BURNISH_API OutputFile {
 public:
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view text);
  void commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Rejects an output that cannot be written, that is one of the files which the command reads, or whose suffix is that
/// of a well-known format and not among `suffixes`. Call it before long work.
BURNISH_API void require_output(const std::string& path, const std::vector<std::string>& read,
                                const std::vector<std::string>& suffixes);

/// The files that a model and its data were read from.
BURNISH_API std::vector<std::string> files_read(const Model& model, const Dataset& data);

/// From now on the model runs as if it had been loaded with these options.
BURNISH_API void set_execution(Model& model, const ExecutionOptions& options);

}  // namespace burnish::detail
