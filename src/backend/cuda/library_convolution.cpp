#include <sstream>

#include "backend/cuda/device_ops.h"
#include "backend/cuda/disk_cache.h"
#include "backend/cuda/fallback.h"
#include "backend/cuda/kernels.h"
#include "core/errors.h"

namespace burnish::cuda {
namespace {

using Direction = ir::Convolution::Direction;

double multiplications_in(const ir::ConvGeometry& geometry) {
  return static_cast<double>(element_count(geometry.y)) *
         static_cast<double>(element_count(geometry.w, 0, std::ssize(geometry.w) - 1));
}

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
  return {.result = op.direction == Direction::Forward ? Y : other_result,
          .x = widened(geometry.x, 1, 1),
          .w = widened(weights, 1, 1),
          .y = widened(geometry.y, 1, 1),
          .pads = widened(geometry.window.pad_before, 0, 0),
          .strides = widened(geometry.window.strides, 0, 1),
          .dilations = widened(geometry.window.dilations, 0, 1),
          .groups = static_cast<int>(geometry.groups),
          .precision = precision,
          .is_channels_first = false,
          .algorithm = -1,
          .measures = multiplications_in(geometry) >= kLargeProduct};
}

// A call in one layout.
struct Candidate {
  bool is_channels_first;
  Planned planned;
};

Candidate plan(Stream& stream, ConvolutionCall call, bool is_channels_first) {
  call.is_channels_first = is_channels_first;
  return {is_channels_first, stream.plan(call)};
}

void add_call(Program& program, const KernelRequest& request, const Candidate& candidate) {
  const auto arranged = [&](Strided view) {
    Axes order = all_axes(std::ssize(view.layout.shape));
    if (candidate.is_channels_first) std::rotate(order.begin() + 1, order.end() - 1, order.end());
    view.layout = view.layout.transposed(order);
    return view;
  };
  add_cudnn_call(program, candidate.is_channels_first ? "cudnn_channels_first" : "cudnn", candidate.planned.call,
                 {arranged(Strided::operand(request, 0)), arranged(Strided::operand(request, 1))},
                 {arranged(Strided::dense(output(0), request.outputs[0]))});
}

// Channels-first is timed together with its transposes.
Candidate choose_layout(const Program& program, const KernelRequest& request, const ConvolutionCall& call) {
  Candidate last = plan(program.stream(), call, false);
  if (last.planned.call && !call.measures) return last;
  Candidate first = plan(program.stream(), call, true);
  if (!first.planned.call) return last;
  if (!last.planned.call) return first;
  const auto seconds = [&](const Candidate& candidate) {
    return program.seconds_of(request, [&](Program& trial) { add_call(trial, request, candidate); });
  };
  return seconds(first) < seconds(last) ? first : last;
}

// A measured choice is kept on disk, so that later runs start sooner and give the same bits.
Candidate choose(const Program& program, const KernelRequest& request, const ir::Convolution& op) {
  Stream& stream = program.stream();
  ConvolutionCall call = call_for(op, program.precision_for(request.inputs[0].dtype));
  if (!call.measures) return choose_layout(program, request, call);
  const std::string file = "convolution_" + digest_of(fmt::format("{} {} {} {} {}", op.name(), op.attributes(),
                                                                  static_cast<int>(call.precision), stream.model(),
                                                                  stream.convolution_library()));
  bool is_channels_first = false;
  if (std::istringstream(recall(file).value_or("")) >> is_channels_first >> call.algorithm)
    return plan(stream, call, is_channels_first);
  Candidate best = choose_layout(program, request, call);
  if (best.planned.call)
    remember({file}, fmt::format("{:d} {}", best.is_channels_first, best.planned.call->algorithm()));
  return best;
}

}  // namespace

bool make_library_convolution(Program& program, const KernelRequest& request) {
  if (!all_dense(request)) return false;
  const ir::Convolution& op = dynamic_cast<const LibraryConvolution&>(*request.op).plain;
  const Candidate chosen = choose(program, request, op);
  if (!chosen.planned.call) {
    program.note_declined("cudnn", chosen.planned.refusal, multiplications_in(op.geometry));
    return make_convolution(program, request);
  }
  add_call(program, request, chosen);
  return true;
}

}  // namespace burnish::cuda
