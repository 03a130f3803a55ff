#include "tasks/detect/new_classes.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/errors.h"
#include "onnx/edits/layers.h"

namespace burnish::tasks {
namespace {

using importer::Editor;
using EditedNode = Editor::Node;

bool is_any_of(const EditedNode& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, node.op) != ops.end();
}

Array constant_behind(const Editor& editor, const std::string& value) {
  if (Array stored = editor.constant(value)) return stored;
  const auto node = editor.producer_of(value);
  const bool passes = node && is_any_of(*node, {"Identity", "Cast", "Reshape", "Unsqueeze"});
  return passes ? constant_behind(editor, node->input(0)) : Array();
}

// An attribute in older opsets, and an input in newer ones. Empty unless it is stored.
Axes listed_in(const Editor& editor, const EditedNode& node, const std::string& attribute, size_t input) {
  const auto found = std::ranges::find(node.attributes, attribute, &importer::Attribute::name);
  if (found != node.attributes.end() && std::holds_alternative<Axes>(found->value)) return std::get<Axes>(found->value);
  const Array stored = constant_behind(editor, node.input(input));
  return stored ? stored.to_vector<int64_t>() : Axes();
}

void relist(Editor& editor, const EditedNode& node, const std::string& attribute, size_t input, const Axes& values) {
  if (std::ranges::count(node.attributes, attribute, &importer::Attribute::name) > 0)
    return editor.set_attribute(node, {attribute, values});
  editor.set_input(node, input, editor.add_weight("classes.lengths", Array::of({std::ssize(values)}, values)));
}

// Follows the axis that holds the classes through the tail, and changes each constant that counts them.
class TailResizer {
 public:
  // The axis has `groups` times: some others, the classes, and `after` others.
  struct ClassAxis {
    int64_t axis = 0, rank = 0;
    int64_t groups = 1, after = 0;
    bool is_flat = false;  // it holds the classes of many candidates
  };

  TailResizer(Editor& editor, const Ending& ending, int64_t old_count, int64_t count)
      : editor_(editor), ending_(ending), old_count_(old_count), count_(count) {}

  void resize(std::map<std::string, ClassAxis> starts) {
    axes_ = std::move(starts);
    for (const EditedNode& node : editor_.nodes()) {
      const auto holder =
          std::ranges::find_if(node.inputs, [&](const auto& input) { return axes_.contains(input.text); });
      if (holder != node.inputs.end()) follow(node, axes_.at(holder->text));
      if (flat_positions_.contains(node.input(0))) follow_position(node);
    }
    for (const std::string& name : std::views::keys(axes_)) editor_.forget_shape(name);
    std::vector<importer::Port> outputs = editor_.file().outputs();
    for (importer::Port& port : outputs) {
      const auto found = axes_.find(port.name);
      if (found == axes_.end() || !port.shape || std::ssize(*port.shape) != found->second.rank) continue;
      if (int64_t& length = (*port.shape)[found->second.axis]; length > 0) length = resized(length, found->second);
    }
    editor_.set_outputs(outputs);
  }

 private:
  int64_t resized(int64_t length, const ClassAxis& classes) const {
    return classes.is_flat ? length / old_count_ * count_ : length + classes.groups * (count_ - old_count_);
  }

  void follow(const EditedNode& node, ClassAxis classes) {
    if (node.op == "TopK" && classes.is_flat && node.outputs.size() > 1) flat_positions_.insert(node.outputs[1].text);
    if (node.op.starts_with("Reduce") || is_any_of(node, {"ArgMax", "TopK", "Shape", "NonMaxSuppression", "NonZero"}))
      return;
    if (node.op == "Split") return follow_split(node, classes);
    if (node.op == "Slice" && !follow_slice(node, classes)) return;
    if (is_any_of(node, {"Reshape", "Flatten"})) follow_reshape(node, classes);
    if (node.op == "GatherElements") resize_positions(node, classes);
    if (node.op == "Transpose") {
      const Axes order = listed_in(editor_, node, "perm", 1);
      classes.axis =
          order.empty() ? classes.rank - 1 - classes.axis : std::ranges::find(order, classes.axis) - order.begin();
    }
    if (is_any_of(node, {"Gather", "GatherND", "Squeeze", "Unsqueeze"})) {
      const int64_t rank = std::ssize(ending_.shape_of(node.output()));
      classes.axis += rank - std::exchange(classes.rank, rank);
    }
    if (classes.axis >= 0 && classes.axis < classes.rank) axes_[node.output()] = classes;
  }

  // Channels stay the second axis, or the third behind their anchors, and a last axis stays last.
  void follow_reshape(const EditedNode& node, ClassAxis& classes) {
    const Shape shape = ending_.shape_of(node.output());
    const int64_t rank = std::ssize(shape);
    if (classes.axis == classes.rank - 1) {
      classes.is_flat = classes.is_flat || (rank > 0 && shape.back() != ending_.shape_of(node.input(0)).back());
      classes.axis = rank - 1;
    } else if (classes.groups > 1 && rank > classes.rank) {
      ++classes.axis;
      classes.groups = 1;
    }
    classes.rank = rank;
    if (node.op == "Reshape" && classes.axis >= 0 && classes.axis < rank)
      resize_lengths(node, classes, shape[classes.axis]);
  }

  // A node's second input lists lengths: stored whole, or joined one by one. Others may read that list too.
  void resize_lengths(const EditedNode& node, const ClassAxis& classes, int64_t old_length) {
    const auto join = editor_.producer_of(node.input(1));
    const bool is_joined = join && join->op == "Concat";
    std::vector<std::string> parts{node.input(1)};
    if (is_joined) parts.resize(join->inputs.size());
    for (size_t i = 0; is_joined && i < parts.size(); ++i) parts[i] = join->input(i);
    int64_t position = classes.axis;
    for (std::string& part : parts) {
      const Array stored = constant_behind(editor_, part);
      if (stored && position >= 0 && position < stored.size() && stored.get<int64_t>(position) == old_length) {
        Axes lengths = stored.to_vector<int64_t>();
        lengths[position] = resized(old_length, classes);
        part = editor_.add_weight("classes.lengths", Array::of({std::ssize(lengths)}, lengths));
        if (!is_joined) return editor_.set_input(node, 1, part);
        const std::string name = editor_.unused_name("classes.shape");
        editor_.add_node("Concat", parts, name, &*join, join->attributes);
        return editor_.set_input(node, 1, name);
      }
      position -= stored ? stored.size() : 1;
    }
  }

  // The best candidates' scores are gathered by positions that are repeated for each class. With four classes the boxes
  // may be gathered by the same tensor, so it is made again.
  void resize_positions(const EditedNode& gather, const ClassAxis& classes) {
    const auto node = editor_.producer_of(gather.input(1));
    if (!node || !is_any_of(*node, {"Expand", "Tile"})) return;
    const std::string name = editor_.unused_name("classes.positions");
    resize_lengths(editor_.add_node(node->op, {node->input(0), node->input(1)}, name, &*node), classes, old_count_);
    editor_.set_input(gather, 1, name);
  }

  // A position among all classes of all candidates is divided by the number of classes.
  void follow_position(const EditedNode& node) {
    if (!is_any_of(node, {"Div", "Mod", "Mul", "Cast", "Floor", "Unsqueeze"})) return;
    flat_positions_.insert(node.output());
    const Array stored = is_any_of(node, {"Div", "Mod", "Mul"}) ? constant_behind(editor_, node.input(1)) : Array();
    if (!stored || stored.size() != 1 || stored.get<int64_t>(0) != old_count_) return;
    const Array count = Array::scalar(static_cast<double>(count_), stored.dtype()).reshaped(stored.shape());
    editor_.set_input(node, 1, editor_.add_weight("classes.count", count));
  }

  void follow_split(const EditedNode& node, ClassAxis classes) {
    if (normalize_axis(node.get_int("axis", 0), classes.rank) != classes.axis) {
      for (const importer::Name& output : node.outputs) axes_[output.text] = classes;
      return;
    }
    Axes lengths = listed_in(editor_, node, "split", 1);
    if (lengths.size() != node.outputs.size()) return;
    size_t part = lengths.size() - 1;
    while (part > 0 && classes.after >= lengths[part]) classes.after -= lengths[part--];
    lengths[part] = resized(lengths[part], classes);
    relist(editor_, node, "split", 1, lengths);
    axes_[node.outputs[part].text] = classes;
  }

  // False if the slice leaves the classes out.
  bool follow_slice(const EditedNode& node, ClassAxis& classes) {
    Axes starts = listed_in(editor_, node, "starts", 1), ends = listed_in(editor_, node, "ends", 2);
    Axes axes = listed_in(editor_, node, "axes", 3);
    if (axes.empty()) axes = all_axes(std::ssize(starts));
    const size_t i =
        std::ranges::find(axes, classes.axis, [&](int64_t axis) { return normalize_axis(axis, classes.rank); }) -
        axes.begin();
    if (i >= starts.size() || i >= ends.size()) return true;
    const int64_t length = ending_.shape_of(node.input(0))[classes.axis], end_of_classes = length - classes.after;
    const int64_t start = starts[i] < 0 ? starts[i] + length : starts[i];
    const int64_t end = ends[i] < 0 ? ends[i] + length : std::min(ends[i], length);
    if (end < end_of_classes) return false;
    if (starts[i] >= end_of_classes) starts[i] = resized(starts[i], classes);
    if (ends[i] > 0 && ends[i] <= length) ends[i] = resized(ends[i], classes);
    if (ends[i] > length) ends[i] = INT64_MAX;
    relist(editor_, node, "starts", 1, starts);
    relist(editor_, node, "ends", 2, ends);
    classes.after -= length - end;
    return start < end_of_classes;
  }

  Editor& editor_;
  const Ending& ending_;
  int64_t old_count_, count_;
  std::map<std::string, ClassAxis> axes_;
  std::set<std::string> flat_positions_;
};

// For each channel of the new layer, the old one that it takes, or -1.
Axes channel_sources(const ClassLayer& layer, int64_t old_count, const Axes& kept) {
  const int64_t width = layer.before + old_count + layer.after;
  Axes sources;
  for (int64_t first = 0; first < layer.groups * width; first += width) {
    for (int64_t i = 0; i < layer.before; ++i) sources.push_back(first + i);
    for (const int64_t old : kept) sources.push_back(old < 0 ? -1 : first + layer.before + old);
    for (int64_t i = width - layer.after; i < width; ++i) sources.push_back(first + i);
  }
  return sources;
}

// The channels are the first axis of both.
Array with_kept_channels(const Array& fresh, const Array& old, const Axes& sources) {
  for (int64_t i = 0; i < std::ssize(sources); ++i) {
    if (sources[i] >= 0) fresh.rows(i, 1).assign(old.rows(sources[i], 1));
  }
  return fresh;
}

// A weight keeps its name, unless others read it too.
std::string store_at(Editor& editor, const EditedNode& node, size_t input, const Array& value) {
  std::string name = node.input(input);
  if (editor.weight(name) && editor.readers_of(name).size() == 1) {
    editor.set_weight(name, value);
  } else {
    name = editor.add_weight(node.output() + (value.rank() > 1 && node.op != "Add" ? "/weight" : "/bias"), value);
    editor.set_input(node, input, name);
  }
  return name;
}

void rebuild_layer(Editor& editor, const LastLayer& last, const Axes& sources, double fresh_bias,
                   std::mt19937_64& random, std::vector<std::string>& weights) {
  const EditedNode product = *editor.producer_of(last.product), end = *editor.producer_of(last.output);
  const auto layer = importer::layer_at(editor, product);
  if (!layer || layer->is_quantised || importer::quantises(end))
    reject("{}: its last layers are quantised, so its classes cannot change; start from the float model",
           editor.file().name());
  const int64_t channels = std::ssize(sources);
  const Array old =
      layer->has_outputs_first ? editor.weight(layer->weight) : editor.weight(layer->weight).transposed({1, 0});
  Shape shape = old.shape();
  shape[0] = channels;
  // They start small, so that the bias sets the first scores whatever the features' scale.
  constexpr int64_t kShrinking = 100;
  const Array fresh = with_kept_channels(
      importer::initial_weights({layer->dtype, shape}, kShrinking * old.size() / layer->outputs, random), old, sources);
  const bool takes_outputs_first = product.op == "Conv" || product.get_int("transB", 0) != 0;
  weights.push_back(store_at(editor, product, 1, takes_outputs_first ? fresh : fresh.transposed({1, 0})));
  editor.forget_shape(last.product);

  const auto rebuild_bias = [&](const EditedNode& node, size_t input, const Shape& lengths) {
    const Array stored = constant_behind(editor, node.input(input));
    if (!stored || stored.size() != layer->outputs) return;
    const Array bias = Array::of({channels}, std::vector<double>(channels, fresh_bias)).converted(layer->dtype);
    weights.push_back(store_at(editor, node, input,
                               with_kept_channels(bias, stored.reshaped({stored.size()}), sources).reshaped(lengths)));
  };
  rebuild_bias(product, 2, {channels});
  if (end.op == "Add")
    rebuild_bias(end, end.input(0) == last.product ? 1 : 0, last.stride > 0 ? Shape{channels, 1, 1} : Shape{channels});
}

}  // namespace

RebuiltDetector with_new_classes(const Ending& ending, const Detector& detector, const std::vector<int64_t>& kept,
                                 uint64_t seed) {
  RebuiltDetector rebuilt{ending.network()};
  rebuilt.network.edit([&](Editor& editor) {
    std::mt19937_64 random(seed);
    std::map<std::string, TailResizer::ClassAxis> starts;
    for (const ClassLayer& layer : detector.class_layers) {
      const LastLayer& last = ending.layers()[layer.position];
      rebuild_layer(editor, last, channel_sources(layer, detector.classes, kept),
                    std::log(layer.prior / static_cast<double>(kept.size())), random, rebuilt.weights);
      starts[last.output] = {last.stride > 0 ? 1 : last.type.rank() - 1, last.type.rank(), layer.groups, layer.after};
    }
    TailResizer(editor, ending, detector.classes, std::ssize(kept)).resize(std::move(starts));
    editor.remove_orphans();
  });
  return rebuilt;
}

}  // namespace burnish::tasks
