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

// A thread has one of the new elements. The rest move only where the plan could not give the result the cache's place.
constexpr const char* kWriteToCache =
    R"(  const int start = (int)checked_index(*position, capacity.value - count.value + 1, fault, site);
  if (start < 0) return;
  for (i64 at = i; y != cache && at < size; at += thread_count) {
    if (!is_within((int)at / width % capacity - start, count)) y[at] = cache[at];
  }
  const int head = i / width / count, row = i / width % count, column = i % width;
  y[(head * capacity + start + row) * width + column] = x[head * x_head + row * x_row + column * x_column];)";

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
  for (size_t i = 0; i < regions.size(); ++i) add_copy(program, Strided::operand(request, i), whole.part(regions[i]));
  return true;
}

bool make_write_to_cache(Program& program, const KernelRequest& request) {
  if (!request.inputs[0].layout.is_dense()) return false;
  const Type& cache = request.outputs[0];
  const Layout& rows = request.inputs[1].layout;
  Code code("write_to_cache");
  code.reads("cache", stored_type(cache.dtype), input(0));
  code.reads("x", stored_type(cache.dtype), input(1));
  code.reads("position", "i64", input(2));
  code.writes("y", stored_type(cache.dtype), output(0));
  code.number("x_head", rows.strides[0]);
  code.number("x_row", rows.strides[1]);
  code.number("x_column", rows.strides[2]);
  code.number("size", cache.size());
  code.divisor("capacity", cache.shape[1]);
  code.divisor("width", cache.shape[2]);
  code.divisor("count", rows.shape[1]);
  program.checks_indices(code, cache.shape[1] - rows.shape[1] + 1);
  program.add(code.for_each(element_count(rows.shape), kWriteToCache));
  program.works_in_place([](size_t, size_t operand) { return operand == 0; });
  return true;
}

}  // namespace burnish::cuda
