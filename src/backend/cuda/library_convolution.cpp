#include <charconv>

#include "backend/cuda/device_ops.h"
#include "backend/cuda/disk_cache.h"
#include "backend/cuda/kernels.h"
#include "core/errors.h"

namespace burnish::cuda {
namespace {

using Direction = ir::Convolution::Direction;

// Below this many multiplications any algorithm takes microseconds, and timing them all would never pay.
constexpr double kWorthMeasuring = 1e7;

// cuDNN has no convolution over one axis, so such a one gets a first axis of length one.
ConvolutionCall call_for(const ir::Convolution& op, Precision precision) {
  const ir::ConvGeometry& geometry = op.geometry;
  const auto widened = [&](const Axes& values, int64_t position, int filler) {
    std::vector<int> result(values.begin(), values.end());
    if (geometry.window.rank() == 1) result.insert(result.begin() + position, filler);
    return result;
  };
  Shape weights = geometry.w;
  std::ranges::rotate(weights, weights.end() - 1);
  using enum ConvolutionCall::Result;
  const auto other_result = op.direction == Direction::ToInput ? X : W;
  const double work = static_cast<double>(element_count(geometry.y)) *
                      static_cast<double>(element_count(weights, 1, std::ssize(weights)));
  return {.result = op.direction == Direction::Forward ? Y : other_result,
          .x = widened(geometry.x, 1, 1),
          .w = widened(weights, 1, 1),
          .y = widened(geometry.y, 1, 1),
          .pads = widened(geometry.window.pad_before, 0, 0),
          .strides = widened(geometry.window.strides, 0, 1),
          .dilations = widened(geometry.window.dilations, 0, 1),
          .groups = static_cast<int>(geometry.groups),
          .precision = precision,
          .algorithm = -1,
          .measures = work >= kWorthMeasuring};
}

// A measured choice is kept on disk, so that later runs start sooner and give the same bits.
std::unique_ptr<LibraryCall> plan(Stream& stream, const ir::Convolution& op, Precision precision) {
  ConvolutionCall call = call_for(op, precision);
  if (!call.measures) return stream.plan(call);
  const std::string file =
      "algorithm_" + digest_of(fmt::format("{} {} {} {} {}", op.name(), op.attributes(), static_cast<int>(precision),
                                           stream.model(), stream.convolution_library()));
  if (const auto kept = recall(file)) std::from_chars(kept->data(), kept->data() + kept->size(), call.algorithm);
  auto planned = stream.plan(call);
  if (planned && planned->algorithm() != call.algorithm) remember({file}, std::to_string(planned->algorithm()));
  return planned;
}

}  // namespace

bool make_library_convolution(Program& program, const KernelRequest& request) {
  constexpr size_t kNeededAlignment = 16;
  if (!all_dense(request)) return false;
  auto call = plan(program.stream(), dynamic_cast<const LibraryConvolution&>(*request.op).plain, program.precision());
  if (!call) return make_convolution(program, request);
  // Only tensors of odd sizes need these copies.
  const auto aligned = [&](const Strided& view) {
    const Type type{view.dtype, view.layout.shape};
    return view.alignment >= kNeededAlignment ? view : Strided::dense(program.scratch(type.bytes()), type);
  };
  std::vector<Place> operands;
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    const Strided given = Strided::operand(request, i);
    const Strided used = aligned(given);
    if (given.alignment < kNeededAlignment) add_copy(program, given, used);
    operands.push_back(used.place);
  }
  const Strided result = Strided::dense(output(0), request.outputs[0]);
  const Strided written = aligned(result);
  program.add("cudnn", std::move(call), operands, written.place);
  if (result.alignment < kNeededAlignment) add_copy(program, written, result);
  return true;
}

}  // namespace burnish::cuda
