#include "parts.h"

namespace burnish::python {

void bind_checkpoints(nanobind::module_&) {}

}  // namespace burnish::python
