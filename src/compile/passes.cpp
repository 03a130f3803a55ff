#include "compile/passes.h"

namespace burnish::compile {

ir::Values canonicalize(const ir::Values& outputs) {
  ir::Values values = merge_common(simplify(sink_transposes(outputs)));
  return simplify(narrow_to_slices(pool_before_clamping(recognize_composites(values))));
}

ir::Values optimize(const ir::Values& outputs, const backend::Backend& backend, int threads) {
  ir::Values values = merge_zero_padding(canonicalize(widen_halves(outputs)));
  // These serve a CPU's caches.
  if (backend.device() == nullptr) values = fuse_attention(slice_batch(block_scan_weights(values), threads));
  values = legalize(keep_levels_packed(prune_scans(values), backend), backend);
  values = merge_common(backend.before_fusion(simplify(values)));
  return backend.after_fusion(fuse_elementwise(fuse_epilogues(values, backend), backend));
}

}  // namespace burnish::compile
