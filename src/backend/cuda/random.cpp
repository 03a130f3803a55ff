#include "graph/random.h"

#include "backend/cuda/kernels.h"

namespace burnish::cuda {
namespace {

// The same numbers as graph/random.cpp gives.
constexpr const char* kRandomBody = R"(  const u64 positions[] = {0, stream, (u64)i % each};
  u64 bits = key[(u64)i / each];
  for (int round = 0; round < 3; ++round) {
    bits += (positions[round] + 1) * 0x9E3779B97F4A7C15ull;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ull;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBull;
    bits ^= bits >> 31;
  }
  y[i] = ((float)(int)(bits >> 41) + 0.5f) * 1.1920928955078125e-7f;)";

}  // namespace

bool make_random(Program& program, const KernelRequest& request) {
  Code code("random");
  code.reads("key", "u64", input(0));
  code.writes("y", "float", output(0));
  code.bits("stream", dynamic_cast<const ir::RandomUniform&>(*request.op).stream);
  code.bits("each", request.outputs[0].size() / request.inputs[0].type().size());
  program.add(code.for_each(request.outputs[0].size(), kRandomBody));
  return true;
}

}  // namespace burnish::cuda
