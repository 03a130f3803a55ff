#include "compile/passes.h"

namespace burnish::compile {

ir::Values canonicalize(const ir::Values& outputs) {
  ir::Values values = merge_common(simplify(sink_transposes(outputs)));
  return pool_before_clamping(values);
}

ir::Values optimize(const ir::Values& outputs, const backend::Backend& backend) {
  const ir::Values legal = merge_common(simplify(legalize(canonicalize(outputs), backend)));
  return fuse_elementwise(fuse_epilogues(legal, backend), backend);
}

}  // namespace burnish::compile
