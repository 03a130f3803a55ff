#include "core/shortage.h"

#include "core/available_memory.h"
#include "core/errors.h"

namespace burnish {

void reject_shortage(double bytes, std::string_view what) {
  reject(
      "{} needs at least {:.3g} GB of memory, and {:.3g} GB is available; use a smaller --batch-size (in training, "
      "--accumulate keeps the step as large), or train fewer weights with --lora",
      what, bytes / 1e9, available_memory() / 1e9);
}

void require_room(double bytes, std::string_view what) {
  if (!fits_in_memory(bytes)) reject_shortage(bytes, what);
}

}  // namespace burnish
