#include "core/errors.h"
#include "onnx/edits/head.h"
#include "onnx/edits/layers.h"

namespace burnish::importer {

Head add_token_head(Editor& editor, const Type& features, int64_t classes, uint64_t seed) {
  const std::string source = editor.file().prediction();
  const int64_t width = features.shape.back();
  std::mt19937_64 random(seed);
  Head head{editor.add_weight("head.weight", initial_weights({features.dtype, {width, classes}}, width, random)),
            editor.add_weight("head.bias", Array::zeros({features.dtype, {classes}}))};
  Port logits{editor.unused_name("logits"), features.dtype, Shape(features.rank(), -1)};
  if (const Port* declared = editor.file().output_named(source);
      declared != nullptr && declared->shape && std::ssize(*declared->shape) == features.rank()) {
    logits.shape = declared->shape;
    logits.axis_names = declared->axis_names;
    logits.axis_names.resize(features.rank() - 1);
  }
  logits.shape->back() = classes;
  const std::string product =
      editor.add_node("MatMul", {source, head.weight}, editor.unused_name("head/MatMul")).output();
  editor.add_node("Add", {product, head.bias}, logits.name);
  editor.set_outputs({logits});
  editor.remove_orphans();
  head.description = fmt::format(
      "the model has no last layer to rebuild, so one with {} outputs for each token is added on '{}'; '{}' is now the "
      "only output",
      classes, source, logits.name);
  return head;
}

}  // namespace burnish::importer
