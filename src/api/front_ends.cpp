#include "burnish/detail/front_ends.h"

#include "api/access.h"
#include "api/model_state.h"
#include "core/atomic_file.h"

namespace burnish {

void detail::save_file(const std::string& path, const std::function<std::string()>& next) {
  AtomicFile file(path);
  for (std::string piece = next(); !piece.empty(); piece = next()) file.write(piece);
  file.commit();
}

void detail::require_writable(const std::string& path) { const AtomicFile never_committed(path); }

void detail::set_execution(Model& model, const ExecutionOptions& options) {
  const runtime::Target target = api::target_of(options);
  auto& state = Access::state(model);
  train::Network network = state.take();
  network.target = target;
  state.replace(std::move(network));
}

}  // namespace burnish
