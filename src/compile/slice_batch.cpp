#include <algorithm>

#include "autodiff/scan.h"
#include "compile/footprint.h"
#include "compile/narrowing.h"
#include "compile/passes.h"
#include "graph/leaves.h"

namespace burnish::compile {

ir::Values slice_batch(const ir::Values& outputs, int threads) {
  const auto rows_of = [](const ir::Value& x) { return x.rank() == 0 || x.size() == 0 ? 0 : x.dim(0); };
  const int64_t rows = outputs.empty() ? 0 : rows_of(outputs[0]);
  if (rows < 2 || !std::ranges::all_of(outputs, [&](const ir::Value& x) { return rows_of(x) == rows; })) return outputs;
  const Footprint whole = footprint_of(outputs);
  int64_t slices = std::min(rows, whole.activation_bytes / whole.slice_bytes());
  while (slices > 1 && rows % slices != 0) --slices;
  if (slices < std::max(threads, 2)) return outputs;

  // Whatever the first slice's part has to be cut from becomes a sequence, with a row for each slice.
  ir::Values parts;
  ir::Values sequences;
  std::vector<Need> needs;
  for (const ir::Value& output : outputs) needs.emplace_back(Part{slices, output.size() / slices, 0, 1, true});
  const ir::Values body = narrow(outputs, needs, [&](const ir::Value& x, const Part& part) {
    if (!part.roams) return part.cut_from(x);
    Shape shape = part.narrowed(x.shape());
    parts.push_back(ir::parameter({x.dtype(), shape}));
    shape.insert(shape.begin(), slices);
    sequences.push_back(reshape(transpose(reshape(x, {-1, slices, part.inner}), {1, 0, 2}), shape));
    return parts.back();
  });
  // Where samples mix, little or nothing was narrowed.
  if (footprint_of(body).activation_bytes + footprint_of(sequences).activation_bytes >
      whole.activation_bytes / slices * 3 / 2) {
    return outputs;
  }
  ir::Values results = ir::scan({}, sequences, slices, false, [&](const ir::Values&, const ir::Values& row) {
    return ir::substitute(body, parts, row);
  });
  for (size_t i = 0; i < outputs.size(); ++i) results[i] = reshape(results[i], outputs[i].shape());
  return results;
}

}  // namespace burnish::compile
