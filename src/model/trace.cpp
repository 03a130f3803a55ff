#include "model/trace.h"

#include "graph/builder.h"

namespace burnish::model {
namespace {

ir::Value with_row_fixed(const ir::Value& table, int64_t row) {
  const ir::Value is_that_row = ir::expand_dims(ir::equal(ir::iota(table.dim(0)), static_cast<double>(row)), 1);
  return ir::select(is_that_row, ir::stop_gradient(table), table);
}

}  // namespace

Trace::Trace(const Network& network, ir::Reader& reader, const std::vector<size_t>& positions, ir::Values operands)
    : network_(network), reader_(reader), operands_(std::move(operands)), parameters_(network.parameters.size()) {
  for (size_t i = 0; i < positions.size(); ++i) {
    const auto& padding_row = network.parameters[positions[i]].padding_row;
    parameters_[positions[i]] = padding_row ? with_row_fixed(operands_[i], *padding_row) : operands_[i];
  }
  for (size_t i = 0; i < parameters_.size(); ++i) {
    if (parameters_[i]) continue;
    // A trainer may hold a float32 weight in bfloat16; see exact_halves.h.
    parameters_[i] = ir::constant(network.parameters[i].value);
    if (parameters_[i].dtype() == DType::BFloat16)
      parameters_[i] = ir::convert(parameters_[i], network.parameters[i].info.type.dtype);
  }
}

ir::Values Trace::outputs(const ir::Values& inputs, size_t graph) const { return tensors({}, inputs, graph); }

ir::Values Trace::tensors(const std::vector<std::string>& names, const ir::Values& inputs, size_t graph) const {
  ir::Values weights;
  for (const auto& [parameter, order] : network_.graphs[graph].weights)
    weights.push_back(order.empty() ? parameters_[parameter] : ir::transpose(parameters_[parameter], order));
  importer::Tracing cut = tracing;
  cut.outputs = names;
  return network_.graphs[graph].file->trace(inputs, weights, reader_, cut);
}

Sketch sketch(const Network& network, const Body& body, const Arrays& arguments, const std::vector<size_t>& positions) {
  // Ends the compilation once the graph is there.
  struct Traced : std::exception {};
  Sketch result;
  const auto trace = [&](const ir::Values& values, ir::Reader& reader) -> ir::Values {
    result.arguments = ir::part(values, 0, arguments.size());
    result.operands = ir::part(values, arguments.size(), values.size());
    RecordingReader recorder(reader, result.reads);
    Trace model(network, recorder, positions, result.operands);
    result.results = body(model, result.arguments);
    throw Traced();
  };
  Arrays all = arguments;
  for (const size_t position : positions) all.push_back(network.parameters[position].value);
  try {
    runtime::Function(trace, {.threads = network.target.threads}).arena_bytes(all);
  } catch (const Traced&) {
    return result;
  }
  return result;
}

}  // namespace burnish::model
