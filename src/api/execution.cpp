#include "burnish/execution.h"

#include "api/access.h"
#include "backend/cuda/fallback.h"
#include "runtime/devices.h"

namespace burnish {

runtime::Target api::target_of(const ExecutionOptions& options) {
  return runtime::Target{.device = options.device, .threads = options.threads, .precision = options.precision}
      .resolved();
}

bool is_precision_used(const ExecutionOptions& options) {
  return runtime::is_precision_used(options.device, options.precision);
}

std::vector<std::string> cpu_fallbacks() { return cuda::fallbacks(); }

}  // namespace burnish
