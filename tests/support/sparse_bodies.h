#pragma once

#include <array>

#include "backend/cpu/sparse/symbolic.h"
#include "core/sparse/coordinates.h"
#include "core/sparse/rearrange.h"
#include "graph/sparse/sparse_product.h"
#include "ops/sparse/products.h"
#include "support/compiled.h"

// Sparse graphs for the tests of a back end's kernels.
namespace burnish::testing {

constexpr std::array kSparseDTypes{DType::Float32, DType::Float64, DType::Complex64, DType::Complex128};

inline double rounding_of(DType dtype) { return real_of(dtype) == DType::Float32 ? 2e-5 : 1e-13; }

/// Unsorted, with repeats. Most rows are short, some are empty, and a few are long.
inline csr::PatternPtr random_pattern(Random& random, const csr::Extent& extent, bool is_wide) {
  std::vector<int64_t> rows;
  std::vector<int64_t> columns;
  for (int64_t row = 0; row < extent.all_rows(); ++row) {
    for (int64_t left = random.between(0, random.between(0, 15) == 0 ? 200 : 12); left > 0; --left) {
      rows.push_back(row);
      columns.push_back(random.between(0, extent.columns - 1));
    }
  }
  const csr::PatternPtr pattern = csr::from_places(extent, rows, columns).pattern;
  return is_wide ? csr::widened(pattern) : pattern;
}

inline Body sparse_product(const csr::PatternPtr& a, const csr::PatternPtr& b) {
  return [=](const ir::Values& x) {
    const auto symbolic = [](const csr::PatternPtr& left, const csr::PatternPtr& right, DType dtype) {
      return cpu::product_pattern(left, right, dtype, 3);
    };
    return ir::Values{ir::matmul({a, x[0], true}, {b, x[1], true}, symbolic).values};
  };
}

/// From the values of all three, each by itself, and then the two gradients together.
inline Body each_direction(const ir::ProductPatterns& patterns) {
  return [=](const ir::Values& x) {
    using enum ir::SparseProduct::Direction;
    const auto [da, db] =
        ir::matmul_gradients({patterns.a, x[0], true}, {patterns.b, x[1], true}, {patterns.c, x[2], true});
    return ir::Values{ir::make<ir::SparseProduct>({x[1], x[2]}, ToA, patterns),
                      ir::make<ir::SparseProduct>({x[0], x[2]}, ToB, patterns),
                      ir::make<ir::SparseProduct>({x[0], x[1]}, ToC, patterns), da, db};
  };
}

inline Body times_dense(const csr::PatternPtr& a) {
  return [=](const ir::Values& x) { return ir::Values{ir::matmul(ir::Sparse{a, x[0], true}, x[1])}; };
}

}  // namespace burnish::testing
