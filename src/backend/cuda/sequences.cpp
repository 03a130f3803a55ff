#include <bit>

#include "backend/cuda/kernels.h"
#include "graph/reductions.h"

// Running sums and rankings along an axis.
namespace burnish::cuda {
namespace {

// Sums are kept in 64 bits, since a long one would otherwise stop growing.
constexpr const char* kCumulativeSum = R"(  A total = 0;
  for (int k = 0; k < length; ++k) {
    const int at = (i / inner * length + k) * inner + i % inner;
    total = $add;
    y[at] = $result;
  })";

// A block takes a row. Each round finds the first element in the order that comes after the last round's.
constexpr const char* kTopPositions = R"(  __shared__ int bests[256];
  const auto* row = x + (int)blockIdx.x * length;
  const auto precedes = [&](int first, int second) {
    if (first < 0 || second < 0) return second < 0;
    const auto a = $first, b = $second;
    if (a == b || (a != a && b != b)) return first < second;
    return (a != a || a > b) == (kLargest != 0);
  };
  const int t = threadIdx.x;
  for (int rank = 0, last = -1; rank < count; ++rank) {
    int best = -1;
    for (int k = t; k < length; k += blockDim.x) {
      if ((last < 0 || precedes(last, k)) && precedes(k, best)) best = k;
    }
    __syncthreads();
    bests[t] = best;
    for (int step = blockDim.x / 2; step > 0; step /= 2) {
      __syncthreads();
      if (t < step && precedes(bests[t + step], bests[t])) bests[t] = bests[t + step];
    }
    __syncthreads();
    last = bests[0];
    if (t == 0) y[(int)blockIdx.x * count + rank] = last;
  })";

}  // namespace

bool make_cumulative_sum(Program& program, const KernelRequest& request) {
  if (!all_dense(request)) return false;
  const int64_t axis = dynamic_cast<const ir::CumulativeSum&>(*request.op).axis;
  const Type& type = request.outputs[0];
  const DType wide = is_float(type.dtype) ? DType::Float64 : accumulator_of(type.dtype);
  Code code("cumulative_sum");
  code.alias("A", value_type(wide));
  code.reads("x", stored_type(type.dtype), input(0));
  code.writes("y", stored_type(type.dtype), output(0));
  code.number("length", type.shape[axis]);
  code.divisor("inner", element_count(type.shape, axis + 1, type.rank()));
  code.snippet("add", applied(ir::Fn::Add, wide, {"total", converted(type.dtype, wide, loaded(type.dtype, "x[at]"))}));
  code.snippet("result", to_store(type.dtype, converted(wide, type.dtype, "total")));
  program.add(code.for_each(type.size() / type.shape[axis], kCumulativeSum));
  return true;
}

bool make_top_positions(Program& program, const KernelRequest& request) {
  if (!all_dense(request)) return false;
  const auto& op = dynamic_cast<const ir::TopPositions&>(*request.op);
  const Type x = request.inputs[0].type();
  const int64_t length = x.shape.back();
  Code code("top_positions");
  code.fixed("kLargest", op.largest);
  code.reads("x", stored_type(x.dtype), input(0));
  code.writes("y", "i64", output(0));
  code.number("length", length);
  code.number("count", op.count);
  code.snippet("first", loaded(x.dtype, "row[first]"));
  code.snippet("second", loaded(x.dtype, "row[second]"));
  const auto threads = std::clamp<uint64_t>(std::bit_ceil<uint64_t>(length / 4), 32, kBlock);
  program.add(code.for_blocks(x.size() / length, static_cast<int>(threads), kTopPositions));
  return true;
}

}  // namespace burnish::cuda
