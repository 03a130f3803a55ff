#include "graph/pooling.h"

#include "backend/cuda/kernels.h"
#include "backend/cuda/sliding.h"

// A thread takes a few channels of one pixel of the result.
namespace burnish::cuda {
namespace {

constexpr const char* kMaxPool = R"(  const int pixel = i / packs, pack = i % packs;
  Pack<T, kLanes> best;
  Pack<i32, kLanes> chosen;
  for (int lane = 0; lane < kLanes; ++lane) {
    best.at[lane] = $identity;
    chosen.at[lane] = -1;
  }
$loops
  store(y + i * kLanes, best);
  put_pack(taps + i * kLanes, chosen);)";

constexpr const char* kMaxTap = R"(    const auto values = load_as<T, kLanes>(x + (other * packs + pack) * kLanes);
    for (int lane = 0; lane < kLanes; ++lane) {
      const T value = values.at[lane];
      if (chosen.at[lane] < 0 || value > best.at[lane] || value != value) {
        best.at[lane] = value;
        chosen.at[lane] = tap;
      }
    })";

constexpr const char* kSumPool = R"(  const int pixel = i / packs, pack = i % packs;
  Pack<T, kLanes> totals = {};
$loops
  store(y + i * kLanes, totals);)";

constexpr const char* kSumTap = R"(    const auto values = load_as<T, kLanes>(x + (other * packs + pack) * kLanes);
    for (int lane = 0; lane < kLanes; ++lane) totals.at[lane] += values.at[lane];)";

constexpr const char* kSumChosenTap =
    R"(    const auto values = load_as<T, kLanes>(x + (other * packs + pack) * kLanes);
    const auto chosen = pack_at<kLanes>(taps + ((kSpreads ? other : pixel) * packs + pack) * kLanes);
    for (int lane = 0; lane < kLanes; ++lane) totals.at[lane] += chosen.at[lane] == tap ? values.at[lane] : 0;)";

}  // namespace

bool make_pooling(Program& program, const KernelRequest& request) {
  if (!all_dense(request)) return false;
  const Type& result = request.outputs[0];
  const int lanes = lanes_for(request, result.shape.back());
  const auto* sum = dynamic_cast<const ir::SumPool*>(request.op.get());
  Code code(sum != nullptr ? "sum_pool" : "max_pool");
  code.fixed("kLanes", lanes);
  code.alias("T", stored_type(widened(result.dtype)));
  reads_input(code, "x", request, 0);
  writes_output(code, "y", request);
  code.divisor("packs", result.shape.back() / lanes);
  if (sum == nullptr) {
    const Sliding sliding(code, dynamic_cast<const ir::MaxPool&>(*request.op).window, request.inputs[0].layout.shape);
    code.writes("taps", "i32", output(1));
    code.snippet("identity", identity_of(ir::Fn::Max, result.dtype));
    code.snippet("loops", sliding.over_x(kMaxTap));
  } else {
    const Sliding sliding(code, sum->window, sum->x_shape);
    const bool has_taps = request.inputs.size() > 1;
    if (has_taps) code.reads("taps", "i32", input(1));
    code.fixed("kSpreads", sum->spreads);
    const char* tap = has_taps ? kSumChosenTap : kSumTap;
    code.snippet("loops", sum->spreads ? sliding.over_y(tap) : sliding.over_x(tap));
  }
  program.add(code.for_each(result.size() / lanes, sum != nullptr ? kSumPool : kMaxPool));
  return true;
}

}  // namespace burnish::cuda
