#pragma once

#include "core/sparse/pattern.h"

namespace burnish::cpu::simd {

struct RowRange {
  int64_t begin, end;
};

/// c = a b. The three patterns have one index dtype, and a pointer that a routine does not need may be null.
struct SparseOperands {
  const csr::Pattern *a, *b, *c;
  const void *a_values, *b_values, *c_values;
  bool is_exact;      // as in ir::ProductPatterns
  bool is_scattered;  // as in ProductWork
  bool conjugates;    // the gradients take the conjugates of a and b
};

/// A pattern, and dense rows of `width` elements.
struct DenseOperands {
  const csr::Pattern* pattern;
  int64_t width;
};

/// Routines over ranges of rows, for one dtype of values and one of indices. A row's result does not depend on the
/// range that it is in. `workspace` is a dense row of c, all zeros before and after.
struct SparseRoutines {
  void (*multiply)(const SparseOperands& operands, RowRange rows, void* workspace, void* c);

  /// For the entries of a in `rows` that meet the rows `owned` of b: writes theirs of `da`, and adds to `db`.
  /// Either of those may be null.
  void (*gradients)(const SparseOperands& operands, RowRange rows, RowRange owned, void* workspace, void* da, void* db);

  void (*times_dense)(const DenseOperands& operands, RowRange rows, const void* x, const void* values, void* y);
  void (*sample)(const DenseOperands& operands, RowRange rows, const void* x, const void* y, void* values);
};

const SparseRoutines& sparse_routines(DType values, DType indices);

}  // namespace burnish::cpu::simd
