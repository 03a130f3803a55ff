// print_batch_axes MODEL BATCH LENGTH: prints each output's sample axis, or "unproved". Each input's samples are on its
// first axis, its other free axes have that length, and the weights that train are parameters.
#include <fmt/ranges.h>

#include <algorithm>

#include "compile/batch_axis.h"
#include "graph/leaves.h"
#include "graph/reference.h"
#include "onnx/model_file.h"

namespace {

struct ConstantReader final : burnish::ir::Reader {
  burnish::Array read(const burnish::ir::Value& value) override { return evaluator(value); }
  burnish::ir::ReferenceEvaluator evaluator;
};

}  // namespace

int main(int /*count*/, char** words) {
  using namespace burnish;
  const auto [file, arrays] = importer::ModelFile::load(words[1]);
  ir::Values inputs;
  for (const importer::Port& port : file->inputs()) {
    Shape shape = *port.shape;
    if (shape[0] < 0) shape[0] = std::stoll(words[2]);
    std::ranges::replace(shape, -1, std::stoll(words[3]));
    inputs.push_back(ir::parameter({port.dtype, shape}));
  }
  ir::Values weights;
  for (const Array& array : arrays) {
    weights.push_back(file->weights()[weights.size()].trains ? ir::parameter(array.type()) : ir::constant(array));
  }
  ConstantReader reader;
  const auto axes = compile::batch_axes(file->trace(inputs, weights, reader), inputs, Axes(inputs.size(), 0));
  fmt::println("{}", axes ? fmt::format("{}", *axes) : "unproved");
}
