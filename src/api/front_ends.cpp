#include "burnish/detail/front_ends.h"

#include "api/access.h"
#include "api/model_state.h"
#include "core/atomic_file.h"
#include "run/outputs.h"

namespace burnish::detail {

struct [[gnu::visibility("hidden")]] OutputFile::State : AtomicFile {
  using AtomicFile::AtomicFile;
};

OutputFile::OutputFile(const std::string& path) : state_(std::make_unique<State>(path)) {}
OutputFile::~OutputFile() = default;
void OutputFile::write(std::string_view text) { state_->write(text); }
void OutputFile::commit() { state_->commit(); }

void require_output(const std::string& path, const std::vector<std::string>& read,
                    const std::vector<std::string>& suffixes) {
  run::require_output(path, read, suffixes);
}

std::vector<std::string> files_read(const Model& model, const Dataset& data) {
  run::Paths files = run::files_of(Access::state(model).handle.session().structure());
  std::ranges::copy(run::files_of(api::table_of(data)), std::back_inserter(files));
  return files;
}

void set_execution(Model& model, const ExecutionOptions& options) {
  Access::state(model).change([&](model::Network& network) { network.target = api::target_of(options); });
}

}  // namespace burnish::detail
