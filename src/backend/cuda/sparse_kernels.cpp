// A thread sums each element of a result by itself, so there are no atomics, and the bits never vary.
#include "backend/cuda/sparse_kernels.h"

#include <numeric>

#include "core/sparse/rearrange.h"
#include "graph/sparse/dense_products.h"
#include "graph/sparse/sparse_product.h"

namespace burnish::cuda {
namespace {

// A number is kParts elements of x, y or z. The kernels add products of x and y, and then store the total in z.
constexpr const char* kBegin = R"(  T total[2] = {0, 0};
  const auto add = [&](int at_x, int at_y) {
    const T* u = x + (i64)at_x * kParts;
    const T* v = y + (i64)at_y * kParts;
    total[0] += u[0] * v[0];
    if (kParts == 2) {
      total[0] -= u[1] * v[1];
      total[1] += u[0] * v[1] + u[1] * v[0];
    }
  };
  // The first place in [begin, end) of a sorted list that holds more than `value`.
  const auto first_above = [](const int* list, int begin, int end, int value) {
    while (begin < end) {
      const int middle = begin + (end - begin) / 2;
      if (list[middle] > value) end = middle; else begin = middle + 1;
    }
    return begin;
  };
)";
constexpr const char* kEnd = "\n  for (int part = 0; part < kParts; ++part) z[(i64)i * kParts + part] = total[part];";

constexpr const char* kTimesDense = R"(  (void)first_above;
  const int row = i / width, first = row / rows * columns;
  for (int entry = offsets[row]; entry < offsets[row + 1]; ++entry) {
    add((first + indices[entry]) * width + i % width, entry);
  })";

// Entry i, as a row of each operand.
constexpr const char* kLocate = R"(  const int row = first_above(offsets, 0, all_rows, i) - 1;
  const int other = row / rows * columns + indices[i];
)";

constexpr const char* kSample = "  for (int j = 0; j < width; ++j) add(row * width + j, other * width + j);";

// The shorter row is walked, and the longer searched.
constexpr const char* kMeetRows = R"(  const int x_row = kSwaps ? other : row, y_row = kSwaps ? row : other;
  const int x_begin = x_offsets[x_row], x_end = x_offsets[x_row + 1];
  const int y_begin = y_offsets[y_row], y_end = y_offsets[y_row + 1];
  if (x_end - x_begin <= y_end - y_begin) {
    for (int p = x_begin; p < x_end; ++p) {
      int q = first_above(y_indices, y_begin, y_end, x_indices[p] - 1);
      for (; q < y_end && y_indices[q] == x_indices[p]; ++q) add(x_sources[p], y_sources[q]);
    }
  } else {
    for (int q = y_begin; q < y_end; ++q) {
      int p = first_above(x_indices, x_begin, x_end, y_indices[q] - 1);
      for (; p < x_end && x_indices[p] == y_indices[q]; ++p) add(x_sources[p], y_sources[q]);
    }
  })";

class SparseCode {
 public:
  // The pattern is the sparse operand's, or the result's.
  SparseCode(Program& program, const KernelRequest& request, const std::string& kind, const csr::Pattern& pattern)
      : code(kind), program_(program), count_(request.outputs[0].size()) {
    const DType dtype = request.outputs[0].dtype;
    code.fixed("kParts", is_complex(dtype) ? 2 : 1);
    code.alias("T", stored_type(real_of(dtype)));
    code.reads("x", stored_type(real_of(dtype)), input(0));
    code.reads("y", stored_type(real_of(dtype)), input(1));
    code.writes("z", stored_type(real_of(dtype)), output(0));
    integers("offsets", pattern.offsets);
    integers("indices", pattern.indices);
    code.divisor("rows", pattern.extent.rows);
    code.number("columns", pattern.extent.columns);
    code.number("all_rows", pattern.extent.all_rows());
  }

  // An operand's rows with their columns sorted, and where the value of each entry is.
  void sorted_rows(const std::string& name, const csr::PatternPtr& given, bool transposes) {
    const auto [pattern, sources] = transposes ? csr::transposed(given) : csr::Derived{given};
    std::vector<int32_t> order(pattern->entries());
    std::iota(order.begin(), order.end(), 0);
    const auto column_of = [&](int32_t entry) { return static_cast<int32_t>(pattern->column(entry)); };
    for (int64_t row = 0; row < pattern->extent.all_rows() && !transposes; ++row) {
      std::ranges::stable_sort(order.begin() + pattern->offset(row), order.begin() + pattern->offset(row + 1), {},
                               column_of);
    }
    std::vector<int32_t> columns(order.size());
    std::ranges::transform(order, columns.begin(), column_of);
    integers(name + "_offsets", pattern->offsets);
    integers(name + "_indices", Array::of({pattern->entries()}, columns));
    integers(name + "_sources", transposes ? sources : Array::of({pattern->entries()}, order));
  }

  bool finish(const std::string& body) {
    program_.add(code.for_each(count_, kBegin + body + kEnd));
    return true;
  }

  Code code;

 private:
  void integers(const std::string& name, const Array& array) {
    code.reads(name, "int", program_.constant(array.converted(DType::Int32)));
  }

  Program& program_;
  int64_t count_;
};

bool make_times_dense(Program& program, const KernelRequest& request) {
  if (!all_dense(request)) return false;
  SparseCode kernel(program, request, "csr_times_dense",
                    *dynamic_cast<const ir::SparseTimesDense&>(*request.op).pattern);
  kernel.code.divisor("width", request.outputs[0].shape[1]);
  return kernel.finish(kTimesDense);
}

bool make_sampled_product(Program& program, const KernelRequest& request) {
  if (!all_dense(request)) return false;
  SparseCode kernel(program, request, "csr_sample", *dynamic_cast<const ir::SampledProduct&>(*request.op).pattern);
  kernel.code.number("width", request.inputs[0].layout.shape[1]);
  return kernel.finish(std::string(kLocate) + kSample);
}

// Each entry of the result is where a row or column of one operand meets one of the other.
bool make_sparse_product(Program& program, const KernelRequest& request) {
  using enum ir::SparseProduct::Direction;
  if (!all_dense(request)) return false;
  const auto& op = dynamic_cast<const ir::SparseProduct&>(*request.op);
  const ir::ProductPatterns patterns = op.patterns.without_idle_columns();
  const ir::SparseProduct::Direction to = op.direction;
  SparseCode kernel(program, request, "csr_product", to == ToA ? *patterns.a : to == ToB ? *patterns.b : *patterns.c);
  kernel.code.fixed("kSwaps", to == ToA ? 1 : 0);
  kernel.sorted_rows("x", to == ToA ? patterns.b : patterns.a, to == ToB);
  kernel.sorted_rows("y", to == ToC ? patterns.b : patterns.c, to != ToA);
  return kernel.finish(std::string(kLocate) + kMeetRows);
}

}  // namespace

Factory sparse_factory_for(const ir::Op& op) {
  if (is_one_of<ir::SparseTimesDense>(op)) return make_times_dense;
  if (is_one_of<ir::SampledProduct>(op)) return make_sampled_product;
  return is_one_of<ir::SparseProduct>(op) ? make_sparse_product : nullptr;
}

}  // namespace burnish::cuda
