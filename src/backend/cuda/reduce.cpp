#include <bit>

#include "backend/cuda/kernels.h"
#include "graph/reductions.h"

namespace burnish::cuda {
namespace {

// Enough to fill the largest GPUs.
constexpr int64_t kWantedBlocks = 1024;

// A block folds `width` results with `lanes` threads to each, which are `gap` apart.
constexpr const char* kReduceBody = R"(  __shared__ A totals[256];
  const int t = threadIdx.x, lane = t / gap % lanes, part = (int)blockIdx.x / tiles;
  const int result = (int)blockIdx.x % tiles * width + t / gap / lanes * gap + t % gap;
  A total = $identity;
  if (result < results) {
    const int first = result / inner * length * inner + result % inner, end = part * chunk + smaller(chunk, length - part * chunk);
#pragma unroll 4
    for (int k = part * chunk + lane; k < end; k += lanes.value) {
      const int at = first + k * inner;
      const A term = $term;
      total = $fold;
    }
  }
  totals[t] = total;
  for (int step = lanes.value / 2; step > 0; step /= 2) {
    __syncthreads();
    if (lane < step) {
      const A term = totals[t + step * gap];
      totals[t] = total = $fold;
    }
  }
  if (lane == 0 && result < results) y[part * results + result] = $result;)";

// Neighbouring threads read neighbouring elements: along a row, or across at least a sector's worth of columns.
int64_t lanes_of(const Reduction& reduction) {
  const int64_t results = reduction.outer * reduction.inner;
  const auto useful = static_cast<int64_t>(std::bit_ceil<uint64_t>(ceil_div(reduction.length, 4)));
  if (reduction.inner == 1) return std::min<int64_t>(useful, kBlock);
  const int64_t columns = reduction.length * results > (int64_t{1} << 20) ? 32 : 8;
  return std::min(useful, kBlock / std::min(columns, static_cast<int64_t>(std::bit_ceil<uint64_t>(results))));
}

// `dtype` is that of what it writes.
void add_stage(Program& program, const Reduction& reduction, Code code, const std::string& term, int64_t parts,
               DType dtype) {
  const DType wide = accumulator_of(reduction.dtype);
  const int64_t results = reduction.outer * reduction.inner;
  const int64_t lanes = lanes_of(reduction);
  const int64_t width = kBlock / lanes;
  code.alias("A", value_type(wide));
  code.writes("y", stored_type(dtype), reduction.result);
  code.divisor("gap", reduction.inner == 1 ? 1 : width);
  code.divisor("lanes", lanes);
  code.divisor("tiles", ceil_div(results, width));
  code.divisor("inner", reduction.inner);
  code.number("width", width);
  code.number("results", results);
  code.number("length", reduction.length);
  code.number("chunk", ceil_div(reduction.length, parts));
  code.snippet("identity", identity_of(reduction.fn, reduction.dtype));
  code.snippet("term", term);
  code.snippet("fold", applied(reduction.fn, wide, {"total", "term"}));
  code.snippet("result", to_store(dtype, converted(wide, dtype, "total")));
  program.add(code.for_blocks(ceil_div(results, width) * parts, kBlock, kReduceBody));
}

Code reading(DType dtype, const Place& source) {
  Code code("reduce");
  code.reads("x", stored_type(dtype), source);
  return code;
}

}  // namespace

// Where there are too few results to fill a GPU, blocks fold parts of the axis, and a second launch folds the parts.
void add_reduction(Program& program, const Reduction& reduction, Code code, const std::string& term) {
  const int64_t results = reduction.outer * reduction.inner;
  const int64_t lanes = lanes_of(reduction);
  const int64_t parts = std::min(kWantedBlocks / ceil_div(results, kBlock / lanes), reduction.length / (lanes * 16));
  if (parts < 3) return add_stage(program, reduction, std::move(code), term, 1, reduction.dtype);
  const DType wide = accumulator_of(reduction.dtype);
  Reduction first = reduction;
  first.result = program.scratch(parts * results * size_of(wide));
  add_stage(program, first, std::move(code), term, parts, wide);
  add_stage(program, {reduction.fn, reduction.dtype, 1, parts, results, reduction.result}, reading(wide, first.result),
            "x[at]", 1, reduction.dtype);
}

void add_reduction(Program& program, const Reduction& reduction, const Place& source, DType source_dtype) {
  add_reduction(program, reduction, reading(source_dtype, source), loaded(source_dtype, "x[at]"));
}

// The compiler has split it into runs of axes.
bool make_reduce(Program& program, const KernelRequest& request) {
  if (!all_dense(request)) return false;
  const auto& op = dynamic_cast<const ir::Reduce&>(*request.op);
  const Shape& shape = request.inputs[0].layout.shape;
  const int64_t begin = op.axes.front();
  const int64_t end = op.axes.back() + 1;
  add_reduction(program,
                {op.fn, request.outputs[0].dtype, element_count(shape, 0, begin), element_count(shape, begin, end),
                 element_count(shape, end, std::ssize(shape)), output(0)},
                input(0), request.inputs[0].dtype);
  return true;
}

}  // namespace burnish::cuda
