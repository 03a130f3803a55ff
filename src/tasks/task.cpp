#include "tasks/task.h"

#include <algorithm>

#include "graph/builder.h"
#include "model/ports.h"

namespace burnish::tasks {

ir::Value output_of(const model::Trace& model, const std::vector<std::string>& names, const ir::Values& inputs) {
  ir::Values outputs = model.tensors(names, inputs);
  const Axes axes = model::sample_axes(model.network().file());
  const auto first = std::ranges::find_if(axes, [](int64_t axis) { return axis != model::kShared; });
  const ir::Value input = first == axes.end() ? ir::Value() : inputs[first - axes.begin()];
  const int64_t samples = input && *first < input.rank() ? input.dim(*first) : 0;
  for (ir::Value& output : outputs) {
    const importer::Port* port = model.network().file().output_named(names[&output - outputs.data()]);
    if (const int64_t axis = port != nullptr ? model::sample_axis(*port, model.network().file()) : 0;
        axis > 0 && axis < output.rank() && output.dim(axis) == samples && *first > 0)
      output = ir::move_axis(output, axis, 0);
    // A model that ends in squeeze() also drops the axis of a batch of one.
    if (samples == 1 && (output.rank() == 0 || output.dim(0) != 1)) output = ir::expand_dims(output, 0);
  }
  if (outputs.size() == 1) return outputs[0];
  for (ir::Value& output : outputs) output = ir::convert(ir::reshape(output, {samples, -1}), outputs[0].dtype());
  return ir::concat(outputs, 1);
}

NamedValues Task::forward(model::Trace& model, const ir::Values& inputs) const {
  return {{"output", output_of(model, outputs_, inputs)}};
}

Answer class_answer(const std::vector<std::string>& names, int64_t position) {
  return position < std::ssize(names) ? Answer{names[position]} : Answer{position};
}

}  // namespace burnish::tasks
