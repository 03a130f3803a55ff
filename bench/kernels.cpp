// Times burnish's convolutions and products beside oneDNN's, in all three directions. oneDNN chooses its own layouts,
// and its reorders are not counted.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <oneapi/dnnl/dnnl.hpp>
#include <thread>

#include "autodiff/vjp.h"
#include "graph/builder.h"
#include "runtime/function.h"

namespace {

using namespace burnish;
using Task = std::function<void()>;

struct Layer {
  std::string_view name;
  int64_t batch, side, in, out, window, stride, groups;

  int64_t padding() const { return window / 2; }
  int64_t output_side() const { return (side + 2 * padding() - window) / stride + 1; }
};

double best_seconds(const Task& task) {
  std::this_thread::sleep_for(std::chrono::milliseconds(20));  // lets the other side's threads go to sleep
  double best = INFINITY;
  for (int run = 0; run < 5; ++run) {
    const auto start = std::chrono::steady_clock::now();
    task();
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

void fill(float* data, size_t bytes) {
  for (size_t i = 0; i < bytes / sizeof(float); ++i) data[i] = static_cast<float>(i % 97) / 97;
}

Task with_burnish(const Layer& layer) {
  const Axes pads(2, layer.padding());
  const ir::Window window{Shape(2, layer.window), Axes(2, layer.stride), {1, 1}, pads, pads};
  Arrays inputs;
  for (const Shape& shape : {Shape{layer.batch, layer.side, layer.side, layer.in},
                             Shape{layer.window, layer.window, layer.in / layer.groups, layer.out},
                             Shape{layer.batch, layer.output_side(), layer.output_side(), layer.out}}) {
    inputs.push_back(Array::uninitialized({DType::Float32, shape}));
    fill(inputs.back().data<float>(), inputs.back().bytes());
  }
  const runtime::Function function([=](const ir::Values& v, ir::Reader&) {
    const ir::Value y = convolution(v[0], v[1], window, layer.groups);
    ir::Values results = ir::vjp({y}, {v[0], v[1]}, {v[2]});
    results.push_back(y);
    return results;
  });
  return [=, outputs = Arrays()]() mutable { function.run(inputs, outputs); };
}

Task with_onednn(const Layer& layer) {
  using dnnl::memory;
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const auto any = [](const memory::dims& dims) {
    return memory::desc(dims, memory::data_type::f32, memory::format_tag::any);
  };
  memory::dims filters{layer.out / layer.groups, layer.in / layer.groups, layer.window, layer.window};
  if (layer.groups > 1) filters.insert(filters.begin(), layer.groups);
  const auto x = any({layer.batch, layer.in, layer.side, layer.side});
  const auto w = any(filters);
  const auto y = any({layer.batch, layer.out, layer.output_side(), layer.output_side()});
  const memory::dims strides(2, layer.stride);
  const memory::dims pads(2, layer.padding());
  const auto algorithm = dnnl::algorithm::convolution_auto;
  const dnnl::convolution_forward::primitive_desc forward(engine, dnnl::prop_kind::forward_training, algorithm, x, w, y,
                                                          strides, pads, pads);
  const dnnl::convolution_backward_data::primitive_desc to_input(engine, algorithm, x, w, y, strides, pads, pads,
                                                                 forward);
  const dnnl::convolution_backward_weights::primitive_desc to_weights(engine, algorithm, x, w, y, strides, pads, pads,
                                                                      forward);

  std::vector<std::pair<dnnl::primitive, std::unordered_map<int, memory>>> steps;
  const auto add = [&](const dnnl::primitive_desc& description, std::initializer_list<int> arguments) {
    steps.emplace_back(dnnl::primitive(description), std::unordered_map<int, memory>());
    for (const int argument : arguments) {
      const memory buffer(description.query_md(dnnl::query::exec_arg_md, argument), engine);
      fill(static_cast<float*>(buffer.get_data_handle()), buffer.get_desc().get_size());
      steps.back().second.emplace(argument, buffer);
    }
  };
  add(forward, {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST});
  add(to_input, {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST});
  add(to_weights, {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST});
  return [steps, stream = dnnl::stream(engine)]() mutable {
    for (const auto& [primitive, arguments] : steps) primitive.execute(stream, arguments);
    stream.wait();
  };
}

}  // namespace

int main() {
  constexpr Layer kLayers[] = {
      {"3x3, 64 channels at 56x56", 16, 56, 64, 64, 3, 1, 1},
      {"3x3, 512 channels at 7x7", 16, 7, 512, 512, 3, 1, 1},
      {"3x3 with stride 2, 128 to 256 at 28x28", 16, 28, 128, 256, 3, 2, 1},
      {"7x7 with stride 2, 3 to 64 at 224x224", 4, 224, 3, 64, 7, 2, 1},
      {"1x1, 64 to 384 at 14x14", 16, 14, 64, 384, 1, 1, 1},
      {"1x1, 384 to 1536 at 8x8: a matrix product", 16, 8, 384, 1536, 1, 1, 1},
      {"depthwise 3x3, 144 channels at 56x56", 4, 56, 144, 144, 3, 1, 144},
      {"3x3 in 32 groups, 256 channels at 28x28", 4, 28, 256, 256, 3, 1, 32},
  };
  fmt::print("\n| convolution and both gradients (batch) | burnish | oneDNN | ratio |\n| --- | --- | --- | --- |\n");
  for (const Layer& layer : kLayers) {
    const Task tasks[] = {with_burnish(layer), with_onednn(layer)};
    double seconds[] = {INFINITY, INFINITY};
    for (int turn = 0; turn < 4; ++turn) seconds[turn % 2] = std::min(seconds[turn % 2], best_seconds(tasks[turn % 2]));
    fmt::print("| {} ({}) | {:.1f} ms | {:.1f} ms | {:.2f} |\n", layer.name, layer.batch, seconds[0] * 1e3,
               seconds[1] * 1e3, seconds[1] / seconds[0]);
  }
}
