#include <utility>

#include "backend/cuda/kernels.h"
#include "graph/assembly.h"

namespace burnish::cuda {
namespace {

// The same bytes as unsigned integers, so that one kernel moves every dtype of a width.
void view_as_bits(Strided& view) {
  const size_t width = size_of(view.dtype);
  if (width > sizeof(uint64_t)) {
    for (int64_t& stride : view.layout.strides) stride *= 2;
    view.layout.shape.push_back(2);
    view.layout.strides.push_back(1);
  }
  if (width >= 4) {
    view.dtype = width == 4 ? DType::UInt32 : DType::UInt64;
  } else {
    view.dtype = width == 2 ? DType::UInt16 : DType::UInt8;
  }
}

Strided part_of(const Strided& whole, const ir::Region& region) {
  Layout layout = region.in(whole.layout);
  const int64_t bytes = std::exchange(layout.offset, 0) * static_cast<int64_t>(size_of(whole.dtype));
  return {whole.place + bytes, whole.dtype, layout, backend::alignment_of(whole.alignment | bytes)};
}

// A block turns a tile of 32 by 32 in shared memory, so that neighbouring threads both read and write neighbours.
constexpr const char* kTranspose = R"(  __shared__ T tile[32][33];
  const int block = blockIdx.x, matrix = block / across / down, row = block / across % down * 32, column = block % across * 32;
  const int lane = threadIdx.x % 32;
  for (int k = threadIdx.x / 32; k < 32; k += 8) {
    if (row + lane < rows && column + k < columns) tile[k][lane] = x[matrix * x_matrix + (column + k) * x_column + row + lane];
  }
  __syncthreads();
  for (int k = threadIdx.x / 32; k < 32; k += 8) {
    if (row + k < rows && column + lane < columns) y[(matrix * rows + row + k) * columns + column + lane] = tile[lane][k];
  })";

// For dense matrices from ones whose columns are contiguous, unless most of a tile would be empty.
bool add_transpose(Program& program, const Strided& from, const Strided& to) {
  constexpr int64_t kTile = 32;
  Axes order = all_axes(std::ssize(to.layout.shape));
  std::ranges::stable_sort(order, std::greater(), [&](int64_t axis) { return to.layout.strides[axis]; });
  std::vector<Layout> layouts{from.layout.transposed(order), to.layout.transposed(order)};
  coalesce(layouts);
  const auto& [shape, strides, offset] = layouts[0];
  const size_t rank = shape.size();
  if (rank < 2 || rank > 3 || !layouts[1].is_dense() || strides[rank - 2] != 1) return false;
  const int64_t rows = shape[rank - 2];
  const int64_t columns = shape[rank - 1];
  if (std::min(rows, columns) < kTile / 2) return false;
  Code code("transpose");
  code.alias("T", stored_type(from.dtype));
  code.reads("x", stored_type(from.dtype), from.place);
  code.writes("y", stored_type(from.dtype), to.place);
  code.number("rows", rows);
  code.number("columns", columns);
  code.number("x_matrix", rank == 3 ? strides[0] : 0);
  code.number("x_column", strides[rank - 1]);
  code.divisor("down", ceil_div(rows, kTile));
  code.divisor("across", ceil_div(columns, kTile));
  const int64_t tiles = (rank == 3 ? shape[0] : 1) * ceil_div(rows, kTile) * ceil_div(columns, kTile);
  program.add(code.for_blocks(tiles, kBlock, kTranspose));
  return true;
}

void add_zeros(Program& program, const Place& place, size_t bytes) {
  const size_t width = std::min<size_t>(backend::alignment_of(bytes), 16);
  Code code("zeros");
  code.fixed("kWidth", static_cast<int64_t>(width));
  code.writes("y", "u8", place);
  program.add(code.for_each(static_cast<int64_t>(bytes / width), "  ((Pack<u8, kWidth>*)y)[i] = Pack<u8, kWidth>{};"));
}

}  // namespace

void add_copy(Program& program, Strided from, Strided to) {
  view_as_bits(from);
  view_as_bits(to);
  if (!add_transpose(program, from, to)) add_map(program, {from}, {to}, {}, {0});
}

bool make_copy(Program& program, const KernelRequest& request) {
  const Strided whole = Strided::dense(output(0), request.outputs[0]);
  std::vector<ir::Region> regions{ir::Region::whole(whole.layout.shape)};
  if (const auto* concat = dynamic_cast<const ir::Concat*>(request.op.get())) {
    Types types;
    std::ranges::transform(request.inputs, std::back_inserter(types), &OperandSpec::type);
    regions = concat->regions(types);
  } else if (const auto* embed = dynamic_cast<const ir::Embed*>(request.op.get())) {
    add_zeros(program, output(0), request.outputs[0].bytes());
    regions = {embed->region};
  }
  for (size_t i = 0; i < regions.size(); ++i)
    add_copy(program, Strided::operand(request, i), part_of(whole, regions[i]));
  return true;
}

}  // namespace burnish::cuda
