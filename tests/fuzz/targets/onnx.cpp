#include <algorithm>

#include "autodiff/scan.h"
#include "autodiff/vjp.h"
#include "fuzz/support/files.h"
#include "fuzz/targets.h"
#include "graph/convolution.h"
#include "graph/leaves.h"
#include "graph/pooling.h"
#include "onnx/edits/head.h"
#include "onnx/edits/low_rank.h"
#include "onnx/edits/split_constants.h"
#include "runtime/function.h"

namespace burnish::fuzz {
namespace {

using importer::ModelFile;

// A model may rightly ask for any amount of work, which is not a finding, and is not done.
struct TooMuchWork {};
constexpr double kMostWork = 50'000;
constexpr double kWorkOfNode = 50;

double taps_of(const ir::Node& node) {
  if (const auto* op = node.as<ir::MaxPool>()) return static_cast<double>(op->window.taps());
  if (const auto* op = node.as<ir::SumPool>()) return static_cast<double>(op->window.taps());
  if (const auto* op = node.as<ir::Convolution>()) return static_cast<double>(op->geometry.window.taps());
  return 1;
}

// An empty tensor counts as its other axes do.
double work_of(const ir::Values& values) {
  double work = 0;
  for (const ir::NodePtr& node : ir::topological_order(values)) {
    work += kWorkOfNode;
    for (const Type& type : node->types()) {
      double size = taps_of(*node);
      for (const int64_t length : type.shape) size *= static_cast<double>(std::max<int64_t>(length, 1));
      work += size;
    }
    if (const auto* loop = node->as<ir::Scan>())
      work += static_cast<double>(loop->length) * work_of(loop->body.outputs);
  }
  return work;
}

class ThriftyReader final : public ir::Reader {
 public:
  explicit ThriftyReader(ir::Reader& reader) : reader_(reader) {}

  void pay_for(const ir::Values& values) {
    work_ += work_of(values);
    if (work_ > kMostWork) throw TooMuchWork();
  }

  Array read(const ir::Value& value) override {
    pay_for({value});
    return reader_.read(value);
  }

 private:
  ir::Reader& reader_;
  double work_ = 0;
};

Array made_up(const importer::Port& port) {
  Type type{port.dtype, port.shape.value_or(Shape{2})};
  std::ranges::replace(type.shape, -1, 2);
  if (work_of(ir::parameters({type})) > kMostWork) throw TooMuchWork();
  Array array = Array::uninitialized(type);
  for (int64_t i = 0; i < array.size(); ++i)
    array.set(i, static_cast<double>((i + 1) % 3) * (is_integer(port.dtype) ? 0.5 : 0.75));
  return array;
}

ir::Values gradients_of(ir::Values outputs, ir::Values inputs) {
  const auto is_exact = [](const ir::Value& value) { return !is_inexact(value.dtype()); };
  std::erase_if(outputs, is_exact);
  std::erase_if(inputs, is_exact);
  ir::Values gradients = ir::vjp(outputs, inputs, outputs);
  std::erase(gradients, ir::Value());
  return gradients;
}

void run(const ModelFile::Loaded& model, bool differentiates) {
  Arrays arguments;
  for (const importer::Port& port : model.file->inputs()) arguments.push_back(made_up(port));
  const auto body = [&](const ir::Values& inputs, ir::Reader& reader) {
    ir::Values weights;
    for (const Array& weight : model.weights) weights.push_back(ir::constant(weight));
    ThriftyReader thrifty(reader);
    const ir::Values outputs = model.file->trace(inputs, weights, thrifty);
    thrifty.pay_for(outputs);
    return differentiates ? gradients_of(outputs, inputs) : outputs;
  };
  runtime::Function(body, {.threads = 1})(arguments);
}

ModelFile::Loaded adapted(const ModelFile::Loaded& model) {
  model.file->require_supported();
  return model.file->edited(model.weights, [](importer::Editor& editor) {
    importer::split_merged_constants(editor);
    if (!importer::rebuild_head(editor, 3, 0))
      importer::add_lora_factors(editor, 1, 0, [](const auto&) { return true; });
  });
}

void use(const Scratch& scratch, size_t way) {
  const ModelFile::Loaded model = ModelFile::load(scratch.path("model.onnx"));
  if (way == 0) {
    model.file->save(scratch.path("saved.onnx"), model.weights, {});
    ModelFile::load(scratch.path("saved.onnx"));
  }
  run(way == 1 ? adapted(model) : model, way == 2 || way == 3);
}

}  // namespace

void onnx(std::string_view input) {
  constexpr size_t kWays = 8;
  const Scratch scratch({{"model.onnx", std::string(input)}, {"side", std::string(64, '\1')}});
  try {
    is_accepted([&] { use(scratch, input.size() % kWays); }, Size::Any);
  } catch (const TooMuchWork&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace burnish::fuzz
