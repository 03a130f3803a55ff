#include "parts.h"

namespace burnish::python {

void bind_sparse(nanobind::module_&) {}

}  // namespace burnish::python
