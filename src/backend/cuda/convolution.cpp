#include "backend/cuda/device_ops.h"
#include "backend/cuda/kernels.h"
#include "backend/cuda/sliding.h"

// Generated convolutions: depthwise ones, and plain loops for whatever cuDNN does not take.
namespace burnish::cuda {
namespace {

using enum ir::Convolution::Direction;

constexpr const char* kToPixels = R"(  const int pixel = i / packs, pack = i % packs;
  A totals[kLanes] = {};
$loops
  Pack<T, kLanes> results;
  for (int lane = 0; lane < kLanes; ++lane) {
    const int at = i * kLanes + lane, column = pack * kLanes + lane;
    T value = $result;
    $epilogue
    results.at[lane] = value;
  }
  store(y + i * kLanes, results);)";

constexpr const char* kDepthwiseTap =
    R"(    const auto values = load_as<T, kLanes>(a + (other * packs + pack) * kLanes);
    const auto weights = load_as<T, kLanes>(b + (tap * packs + pack) * kLanes);
    for (int lane = 0; lane < kLanes; ++lane) totals[lane] = plus_product(totals[lane], (A)values.at[lane], (A)weights.at[lane]);)";

constexpr const char* kForwardTap = R"(    const auto* values = a + (other * ins + pack / group_outs * group_ins);
    const auto* weights = b + (tap * w_tap + pack * w_out);
    for (int k = 0; k < group_ins.value; ++k) totals[0] = plus_product(totals[0], (A)values[k], (A)weights[k * w_in]);)";

constexpr const char* kToInputTap = R"(    const int first = pack / group_ins * group_outs;
    const auto* values = a + (other * outs + first);
    const auto* weights = b + (tap * w_tap + pack % group_ins * w_in + first * w_out);
    for (int k = 0; k < group_outs.value; ++k) totals[0] = plus_product(totals[0], (A)values[k], (A)weights[k * w_out]);)";

// A thread sums every tap of a few channels over some of y's pixels.
constexpr const char* kDepthwiseToWeights = R"(  const int part = i / packs, pack = i % packs;
  Pack<T, kLanes> totals[kTaps] = {};
  for (int pixel = part * chunk, end = smaller(pixel + chunk, pixels); pixel < end; ++pixel) {
    const auto slopes = load_as<T, kLanes>(b + (pixel * packs + pack) * kLanes);
$loops
  }
#pragma unroll
  for (int tap = 0; tap < kTaps; ++tap) put_pack(y + ((part * kTaps + tap) * packs + pack) * kLanes, totals[tap]);)";

constexpr const char* kDepthwiseWeightTap =
    R"(    const auto values = load_as<T, kLanes>(a + (other * packs + pack) * kLanes);
    for (int lane = 0; lane < kLanes; ++lane) totals[tap].at[lane] = plus_product(totals[tap].at[lane], values.at[lane], slopes.at[lane]);)";

constexpr const char* kToWeights =
    R"(  const int out = i % outs, in = i / outs % group_ins, own_tap = i / outs / group_ins;
  A total = 0;
  for (int pixel = 0; pixel < pixels; ++pixel) {
$loops
  }
  y[own_tap * w_tap + in * w_in + out * w_out] = $result;)";

constexpr const char* kWeightTap = R"(    if (tap != own_tap) continue;
    total = plus_product(total, (A)a[other * ins + out / group_outs * group_ins + in], (A)b[pixel * outs + out]);)";

int64_t pixels_of(const Shape& shape) { return element_count(shape, 0, std::ssize(shape) - 1); }

// `total` names the sum that becomes $result.
Code begin(const char* kind, const KernelRequest& request, const char* total) {
  const DType dtype = widened(request.outputs[0].dtype);
  const DType wide = is_float(dtype) ? dtype : DType::UInt64;  // which wraps as signed sums should
  Code code(kind);
  code.alias("T", stored_type(dtype));
  code.alias("A", value_type(wide));
  reads_input(code, "a", request, 0);
  reads_input(code, "b", request, 1);
  code.snippet("result", converted(wide, dtype, total));
  return code;
}

void declare_channels(Code& code, const ir::ConvGeometry& geometry, bool outputs_first) {
  const int64_t outs = geometry.y.back();
  const int64_t group_ins = geometry.x.back() / geometry.groups;
  code.number("ins", geometry.x.back());
  code.divisor("outs", outs);
  code.divisor("group_ins", group_ins);
  code.divisor("group_outs", outs / geometry.groups);
  code.number("w_tap", outputs_first ? group_ins : group_ins * outs);
  code.number("w_in", outputs_first ? 1 : outs);
  code.number("w_out", outputs_first ? geometry.window.taps() * group_ins : 1);
}

void add_to_pixels(Program& program, const KernelRequest& request, const ir::Convolution& op, bool outputs_first) {
  const Type& result = request.outputs[0];
  const bool depthwise = is_depthwise(op.geometry) && !outputs_first;
  const int lanes = depthwise ? lanes_for(request, result.shape.back()) : 1;
  Code code = begin(depthwise ? "depthwise" : "convolution", request, "totals[lane]");
  writes_output(code, "y", request);
  const Sliding sliding(code, op.geometry.window, op.geometry.x);
  code.fixed("kLanes", lanes);
  code.divisor("packs", result.shape.back() / lanes);
  if (!depthwise) declare_channels(code, op.geometry, outputs_first);
  code.snippet("loops", op.direction == Forward ? sliding.over_x(depthwise ? kDepthwiseTap : kForwardTap)
                                                : sliding.over_y(depthwise ? kDepthwiseTap : kToInputTap));
  code.snippet("epilogue", declare_epilogue(code, request));
  program.add(code.for_each(result.size() / lanes, kToPixels));
  program.works_in_place([](size_t, size_t operand) { return operand >= 2; });
}

void add_depthwise_to_weights(Program& program, const KernelRequest& request, const ir::ConvGeometry& geometry) {
  constexpr int64_t kWantedThreads = 1 << 16;
  const Type& result = request.outputs[0];
  const int lanes = geometry.window.taps() <= 25 ? lanes_for(request, geometry.groups) : 1;  // for the registers' sake
  const int64_t packs = geometry.groups / lanes;
  const int64_t pixels = pixels_of(geometry.y);
  const int64_t chunk = std::max<int64_t>(ceil_div(pixels * packs, kWantedThreads), 8);
  const int64_t parts = ceil_div(pixels, chunk);
  const DType wide = widened(result.dtype);
  const Place partial_sums = program.scratch(parts * result.size() * size_of(wide));
  Code code = begin("depthwise", request, "");
  code.writes("y", stored_type(wide), partial_sums);
  code.snippet("loops", Sliding(code, geometry.window, geometry.x).over_x(kDepthwiseWeightTap));
  code.fixed("kLanes", lanes);
  code.fixed("kTaps", geometry.window.taps());
  code.divisor("packs", packs);
  code.number("pixels", pixels);
  code.number("chunk", chunk);
  program.add(code.for_each(parts * packs, kDepthwiseToWeights));
  add_reduction(program, {ir::Fn::Add, result.dtype, 1, parts, result.size(), output(0)}, partial_sums, wide);
}

void add_to_weights(Program& program, const KernelRequest& request, const ir::ConvGeometry& geometry,
                    bool outputs_first) {
  Code code = begin("convolution", request, "total");
  writes_output(code, "y", request);
  code.snippet("loops", Sliding(code, geometry.window, geometry.x).over_x(kWeightTap));
  declare_channels(code, geometry, outputs_first);
  code.number("pixels", pixels_of(geometry.y));
  program.add(code.for_each(request.outputs[0].size(), kToWeights));
}

}  // namespace

bool make_convolution(Program& program, const KernelRequest& request) {
  if (!all_dense(request)) return false;
  const auto* declined = dynamic_cast<const LibraryConvolution*>(request.op.get());
  const bool outputs_first = declined != nullptr;
  const auto& op = outputs_first ? declined->plain : dynamic_cast<const ir::Convolution&>(product_of(*request.op));
  const ir::ConvGeometry& geometry = op.geometry;
  if (op.direction != ToWeights) {
    add_to_pixels(program, request, op, outputs_first);
  } else if (!outputs_first && is_depthwise(geometry) && is_float(request.outputs[0].dtype) &&
             Sliding::unrolls(geometry.window, geometry.x)) {
    add_depthwise_to_weights(program, request, geometry);
  } else {
    add_to_weights(program, request, geometry, outputs_first);
  }
  return true;
}

}  // namespace burnish::cuda
