#include <algorithm>
#include <numeric>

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

  std::string reduce(const std::string& op, const std::string& x, const Axes& axes, bool keeps_axes) {
    constexpr int64_t kFirstWithAxesAsInput = 18;
    std::vector<Attribute> attributes{{"keepdims", int64_t{keeps_axes}}};
    if (editor_.file().opset() >= kFirstWithAxesAsInput) return add(op, {x, integers(axes)}, attributes);
    attributes.push_back({"axes", axes});
    return add(op, {x}, attributes);
  }

  std::string mean(const std::string& x, const Axes& axes, bool keeps_axes) {
    return reduce("ReduceMean", x, axes, keeps_axes);
  }

  std::string floats(const std::string& x) { return add("Cast", {x}, {{"to", int64_t{onnx_code_of(DType::Float32)}}}); }

  std::string integer(int64_t value) { return editor_.add_weight("head.number", Array::of<int64_t>({}, {value})); }

  // first, first + step and so on, as floats: one for each place along the second axis of `x`.
  std::string counting_along(const std::string& x, int64_t first, int64_t step) {
    const std::string places = add("Range", {integer(0), add("Gather", {add("Shape", {x}), integer(1)}), integer(1)});
    return floats(add("Add", {add("Mul", {places, integer(step)}), integer(first)}));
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

// The first frame sees `reach` of the input's positions, and each later one `stride` more.
struct FrameWindow {
  int64_t reach = 1, stride = 1;
};

FrameWindow frame_window_of(const Editor& editor) {
  FrameWindow window;
  for (const Editor::Node& node : editor.nodes()) {
    const auto list = [&](std::string_view name) {
      const auto found = std::ranges::find(node.attributes, name, &Attribute::name);
      const Axes* values = found == node.attributes.end() ? nullptr : std::get_if<Axes>(&found->value);
      return values != nullptr ? *values : Axes();
    };
    const Axes strides = list("strides"), kernel = list("kernel_shape"), pads = list("pads");
    if (!node.op.starts_with("Conv") || strides.size() != 1 || strides[0] == 1 || kernel.size() != 1) continue;
    window.reach += std::max<int64_t>(kernel[0] - 1 - std::reduce(pads.begin(), pads.end()), 0) * window.stride;
    window.stride *= strides[0];
  }
  return window;
}

// True for each frame that lies within its clip. With no mask, the graph finds a clip's end by itself, so that it is
// used as before: a waveform is padded with zeros, and a spectrogram with frames that are the same in every band.
std::string frames_within_clips(Editor& editor, const std::string& frames) {
  HeadBuilder builder(editor);
  const Port& input = editor.file().inputs()[0];
  std::string live;
  if (const Port* mask = mask_among(editor.file().inputs())) {
    live = mask->name;
  } else if (input.shape->size() == 2) {
    live =
        builder.add("Greater", {builder.add("Abs", {builder.floats(input.name)}), builder.floats(builder.integer(0))});
  } else {
    const Axes bands{(*input.shape)[1] > 0 && ((*input.shape)[2] < 0 || (*input.shape)[2] > (*input.shape)[1]) ? 1 : 2};
    live = builder.add("Greater", {builder.reduce("ReduceMax", input.name, bands, false),
                                   builder.reduce("ReduceMin", input.name, bands, false)});
  }
  const auto [reach, stride] = frame_window_of(editor);
  const std::string lengths = builder.reduce(
      "ReduceMax", builder.add("Mul", {builder.floats(live), builder.counting_along(live, 1, 1)}), {1}, true);
  return builder.add("Less", {builder.counting_along(frames, reach - 1, stride),
                              builder.add("Max", {lengths, builder.floats(builder.integer(reach))})});
}

}  // namespace

bool takes_sound(const ModelFile& file) {
  constexpr int64_t kFirstWithRange = 11;
  if (file.inputs().empty() || !file.inputs()[0].shape || file.opset() < kFirstWithRange) return false;
  const Port& input = file.inputs()[0];
  return input.name == (input.shape->size() == 2 ? "input_values" : input.shape->size() == 3 ? "input_features" : "");
}

// The mean of a layer's scores is the layer's score for the mean.
Head add_sound_head(Editor& editor, const Type& features, int64_t classes, uint64_t seed) {
  const std::string source = editor.file().prediction();
  std::optional<Head> head = rebuild_head(editor, classes, seed);
  const std::string pooled =
      HeadBuilder(editor).masked_mean(source, features.dtype, frames_within_clips(editor, source));
  Port scores{editor.unused_name(head ? "pooled_logits" : "logits"), features.dtype, Shape{-1, classes}};
  if (head) {
    editor.add_node("Identity", {pooled}, scores.name);
  } else {
    const int64_t width = features.shape[2];
    std::mt19937_64 random(seed);
    head = {editor.add_weight("head.weight", initial_weights({features.dtype, {classes, width}}, width, random)),
            editor.add_weight("head.bias", Array::zeros({features.dtype, {classes}})),
            fmt::format("a last layer with {} outputs is added on '{}'", classes, source)};
    editor.add_node("Gemm", {pooled, head->weight, head->bias}, scores.name, nullptr, {{"transB", int64_t{1}}});
  }
  editor.set_outputs({scores});
  editor.remove_orphans();
  head->description +=
      fmt::format(", and averaged over the frames that are not padding; '{}' is now the only output", scores.name);
  return *head;
}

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
