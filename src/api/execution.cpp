#include "burnish/execution.h"

#include "api/access.h"
#include "backend/cuda/fallback.h"

namespace burnish {

runtime::Target api::target_of(const ExecutionOptions& options) {
  return runtime::Target{.device = options.device, .threads = options.threads, .precision = options.precision}
      .resolved();
}

std::vector<std::string> cpu_fallbacks() { return cuda::fallbacks(); }

}  // namespace burnish
