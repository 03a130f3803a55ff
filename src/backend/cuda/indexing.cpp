#include "graph/indexing.h"

#include <bit>

#include "backend/cuda/kernels.h"

namespace burnish::cuda {
namespace {

// Up to this many comparisons in all, it is quicker for each result to look through the indices than to sort them.
constexpr int64_t kFewComparisons = int64_t{1} << 21;
constexpr int64_t kFewIndices = 512;

constexpr const char* kGather = R"(  typedef Pack<u8, kWidth> Unit;
  const int slice = i / inner;
  const int index = (int)checked_index(indices[slice % count], length, fault, site);
  ((Unit*)y)[i] = index < 0 ? Unit{} : ((const Unit*)x)[(slice / count * length + index) * inner + i % inner];)";

// Each result folds its own updates in their order, so there are no atomics, and the bits never vary.
constexpr const char* kScatter = R"(  const int column = i % inner * kLanes, place = i / inner % length;
  const T* updates = x + (i / inner / length * count * inner * kLanes + column);
  A totals[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) totals[lane] = $identity;
$visit
    const auto update = pack_at<kLanes>(updates + position * inner * kLanes);
    for (int lane = 0; lane < kLanes; ++lane) totals[lane] = $fold;
  }
  Pack<T, kLanes> results;
  for (int lane = 0; lane < kLanes; ++lane) {
    const int at = i * kLanes + lane;
    T value = $result;
    $epilogue
    results.at[lane] = value;
  }
  put_pack(y + i * kLanes, results);)";

constexpr const char* kVisitAll = R"(  for (int position = 0; position < count; ++position) {
    if (checked_index(indices[position], length.value, fault, site) != place) continue;)";

constexpr const char* kVisitSorted = R"(  int begin = 0, end = 0;
  for (int step = largest_step; step > 0; step /= 2) {
    if (step <= count - begin && keys[begin + step - 1] >> 32 < (u64)place) begin += step;
    if (step <= count - end && keys[end + step - 1] >> 32 <= (u64)place) end += step;
  }
#pragma unroll 8
  for (int k = begin; k < end; ++k) {
    const int position = (int)(u32)keys[k];)";

void declare_visit(Program& program, Code& code, int64_t count, int64_t length, int64_t threads) {
  if (count == 0 || (count <= kFewIndices && count * threads <= kFewComparisons)) {
    code.reads("indices", "i64", input(1));
    program.checks_indices(code, length);
    code.snippet("visit", kVisitAll);
  } else {
    code.reads("keys", "u64", sort_by_index(program, input(1), count, length));
    code.number("largest_step", static_cast<int64_t>(std::bit_floor<uint64_t>(count)));
    code.snippet("visit", kVisitSorted);
  }
}

}  // namespace

bool make_gather(Program& program, const KernelRequest& request) {
  if (!all_dense(request)) return false;
  const int64_t axis = dynamic_cast<const ir::Gather&>(*request.op).axis;
  const Type x = request.inputs[0].type();
  const size_t slice_bytes = element_count(x.shape, axis + 1, x.rank()) * size_of(x.dtype);
  const size_t width = backend::alignment_of(slice_bytes | request.inputs[0].alignment | 16);
  Code code("gather");
  code.fixed("kWidth", static_cast<int64_t>(width));
  code.reads("x", "u8", input(0));
  code.reads("indices", "i64", input(1));
  code.writes("y", "u8", output(0));
  code.divisor("inner", static_cast<int64_t>(slice_bytes / width));
  code.divisor("count", request.inputs[1].type().size());
  code.number("length", x.shape[axis]);
  program.checks_indices(code, x.shape[axis]);
  program.add(code.for_each(static_cast<int64_t>(request.outputs[0].bytes() / width), kGather));
  return true;
}

bool make_scatter(Program& program, const KernelRequest& request) {
  if (!all_dense(request)) return false;
  const auto& op = dynamic_cast<const ir::Scatter&>(product_of(*request.op));
  const Type& y = request.outputs[0];
  const DType wide = accumulator_of(y.dtype);
  const int64_t inner = element_count(y.shape, op.axis + 1, y.rank());
  const int64_t count = request.inputs[1].type().size();
  const int lanes = inner % 4 == 0 && request.inputs[0].alignment >= 16 ? 4 : 1;
  Code code("scatter");
  code.fixed("kLanes", lanes);
  code.alias("T", stored_type(y.dtype));
  code.alias("A", value_type(wide));
  code.reads("x", stored_type(y.dtype), input(0));
  code.writes("y", stored_type(y.dtype), output(0));
  code.divisor("inner", inner / lanes);
  code.divisor("length", op.length);
  code.number("count", count);
  declare_visit(program, code, count, op.length, y.size() / lanes);
  code.snippet("identity", identity_of(op.fn, y.dtype));
  code.snippet("fold", applied(op.fn, wide, {"totals[lane]", loaded(y.dtype, "update.at[lane]")}));
  code.snippet("result", converted(wide, y.dtype, "totals[lane]"));
  code.snippet("epilogue", declare_epilogue(code, request));
  program.add(code.for_each(y.size() / lanes, kScatter));
  program.works_in_place([](size_t, size_t operand) { return operand >= 2; });
  return true;
}

bool make_wrap_index(Program& program, const KernelRequest& request) {
  if (!all_dense(request)) return false;
  const int64_t length = dynamic_cast<const ir::WrapIndex&>(*request.op).length;
  Code code("wrap_index");
  code.reads("x", "i64", input(0));
  code.writes("y", "i64", output(0));
  code.bits("length", length);
  program.checks_indices(code, length);
  program.add(
      code.for_each(request.outputs[0].size(), "  y[i] = larger(checked_index(x[i], (i64)length, fault, site), 0ll);"));
  return true;
}

}  // namespace burnish::cuda
