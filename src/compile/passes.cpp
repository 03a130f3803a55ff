#include "compile/passes.h"

namespace burnish::compile {

ir::Values canonicalize(const ir::Values& outputs) {
  ir::Values values = merge_common(simplify(sink_transposes(outputs)));
  return simplify(narrow_to_slices(pool_before_clamping(recognize_composites(values))));
}

ir::Values optimize(const ir::Values& outputs, const backend::Backend& backend, int threads) {
  const ir::Values canonical = canonicalize(widen_halves(outputs));
  const ir::Values tidy = prune_scans(slice_batch(block_scan_weights(join_embeddings(canonical)), threads));
  const ir::Values legal = merge_common(simplify(legalize(tidy, backend)));
  return fuse_elementwise(fuse_epilogues(legal, backend), backend);
}

}  // namespace burnish::compile
