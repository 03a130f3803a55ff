#include <algorithm>

#include "core/errors.h"
#include "onnx/edits/head.h"
#include "onnx/edits/layers.h"

namespace burnish::importer {
namespace {

class HeadBuilder {
 public:
  explicit HeadBuilder(Editor& editor) : editor_(editor) {}

  std::string add(const std::string& op, const std::vector<std::string>& inputs,
                  const std::vector<Attribute>& attributes = {}) {
    return editor_.add_node(op, inputs, editor_.unused_name("head/" + op), nullptr, attributes).output();
  }

  std::string integers(const Axes& values) {
    return editor_.add_weight("head.axes", Array::of({std::ssize(values)}, values));
  }

  std::string mean(const std::string& x, const Axes& axes, bool keeps_axes) {
    constexpr int64_t kFirstWithAxesAsInput = 18;
    std::vector<Attribute> attributes{{"keepdims", int64_t{keeps_axes}}};
    if (editor_.file().opset() >= kFirstWithAxesAsInput) return add("ReduceMean", {x, integers(axes)}, attributes);
    attributes.push_back({"axes", axes});
    return add("ReduceMean", {x}, attributes);
  }

  // mean(x * mask) / mean(mask) is the mean over the tokens that are not padding.
  std::string masked_mean(const std::string& x, DType dtype, const std::string& mask) {
    const std::string floats = add("Cast", {mask}, {{"to", int64_t{onnx_code_of(dtype)}}});
    const std::string column = add("Reshape", {floats, integers({0, -1, 1})});
    return add("Div", {mean(add("Mul", {x, column}), {1}, false), mean(column, {1}, false)});
  }

 private:
  Editor& editor_;
};

const Port* mask_among(const std::vector<Port>& inputs) {
  const auto found = std::ranges::find_if(inputs, [](const Port& port) {
    return port.name.find("mask") != std::string::npos && port.shape && port.shape->size() == 2;
  });
  return found == inputs.end() ? nullptr : &*found;
}

bool takes_channels_last(const ModelFile& file) {
  constexpr int64_t kMostChannels = 4;
  if (file.inputs().empty() || !file.inputs()[0].shape || file.inputs()[0].shape->size() != 4) return false;
  const Shape& shape = *file.inputs()[0].shape;
  return shape[3] > 0 && shape[3] <= kMostChannels && (shape[1] < 0 || shape[1] > kMostChannels);
}

}  // namespace

Head add_pooled_head(Editor& editor, const Type& features, int64_t classes, uint64_t seed) {
  const ModelFile& file = editor.file();
  const Port* declared = file.output_named(file.prediction());
  const Port source = declared != nullptr ? *declared : Port{file.prediction()};
  const int64_t rank = features.rank();
  if (rank < 2 || !is_float(features.dtype)) {
    reject("its output '{}' is {}, which holds no features for a new layer; export the model up to its features",
           source.name, to_string(features));
  }
  const int64_t channel_axis = rank > 3 && !takes_channels_last(file) ? 1 : rank - 1;
  Axes averaged = all_axes(rank);
  std::erase_if(averaged, [&](int64_t axis) { return axis == 0 || axis == channel_axis; });
  const Port* mask = rank == 3 ? mask_among(file.inputs()) : nullptr;

  HeadBuilder builder(editor);
  std::string pooled = source.name;
  if (!averaged.empty()) {
    pooled = mask != nullptr ? builder.masked_mean(pooled, features.dtype, mask->name)
                             : builder.mean(pooled, averaged, false);
  }
  const int64_t width = features.shape[channel_axis];
  std::mt19937_64 random(seed);
  Head head{editor.add_weight("head.weight", initial_weights({features.dtype, {classes, width}}, width, random)),
            editor.add_weight("head.bias", Array::zeros({features.dtype, {classes}}))};
  Port logits{editor.unused_name("logits"), features.dtype, Shape{-1, classes}};
  if (source.shape && !source.shape->empty()) {
    logits.shape->front() = source.shape->front();
    logits.axis_names = {source.axis_names.empty() ? "" : source.axis_names[0]};
  }
  editor.add_node("Gemm", {pooled, head.weight, head.bias}, logits.name, nullptr, {{"transB", int64_t{1}}});
  editor.set_outputs({logits});
  editor.remove_orphans();
  head.description = fmt::format(
      "the model has no last layer to rebuild, so one with {} outputs is added on '{}'{}; '{}' is now the only output",
      classes, source.name,
      averaged.empty()  ? ""
      : rank > 3        ? ", averaged over its pixels"
      : mask != nullptr ? ", averaged over the tokens that are not padding"
                        : ", averaged over its tokens",
      logits.name);
  return head;
}

}  // namespace burnish::importer
