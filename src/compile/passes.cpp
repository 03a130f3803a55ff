#include "compile/passes.h"

#include <algorithm>

#include "graph/graph.h"
#include "ops/frozen_matrix.h"

namespace burnish::compile {
namespace {

// A loop over slices of the batch would need the weights widened.
bool keeps_weights_narrow(const ir::Values& outputs) {
  const auto is_narrow = [](const ir::NodePtr& node) { return node->as<ir::TimesFrozen>() != nullptr; };
  return std::ranges::any_of(ir::topological_order(outputs), is_narrow);
}

}  // namespace

ir::Values canonicalize(const ir::Values& outputs) {
  ir::Values values = merge_common(simplify(sink_transposes(outputs)));
  return simplify(narrow_to_slices(pool_before_clamping(recognize_composites(values))));
}

ir::Values optimize(const ir::Values& outputs, const backend::Backend& backend, int threads) {
  ir::Values values = merge_zero_padding(canonicalize(widen_halves(outputs)));
  // These serve a CPU's caches.
  if (backend.device() == nullptr) {
    values = block_scan_weights(keep_weights_narrow(values, backend));
    if (!keeps_weights_narrow(values)) values = slice_batch(values, threads);
  }
  values = legalize(keep_levels_packed(prune_scans(fuse_attention(values)), backend), backend);
  values = merge_common(backend.before_fusion(simplify(values)));
  return backend.after_fusion(fuse_elementwise(fuse_epilogues(values, backend), backend));
}

}  // namespace burnish::compile
