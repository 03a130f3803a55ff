#include "model/derivatives.h"

#include <algorithm>

#include "autodiff/jvp.h"
#include "autodiff/vjp.h"
#include "autodiff/zeros.h"
#include "core/errors.h"
#include "graph/builder.h"
#include "model/ports.h"

namespace burnish::model {
namespace {

// Converts a tangent or cotangent to the dtype of the value that it goes with.
ir::Value matched(const ir::Value& given, const ir::Value& partner, std::string_view kind, const std::string& name) {
  if (given.shape() != partner.shape() || (is_complex(given.dtype()) && !is_complex(partner.dtype()))) {
    reject("the {} for '{}' is {}, but must be {}", kind, name, to_string(given.type()), to_string(partner.type()));
  }
  return ir::convert(given, partner.dtype());
}

}  // namespace

Variables::Variables(const Network& network, const std::vector<std::string>& names) {
  const auto& inputs = network.file().inputs();
  const auto& weights = network.parameters;
  for (const std::string& name : names) {
    const auto input = std::ranges::find(inputs, name, &importer::Port::name);
    const auto weight = std::ranges::find_if(weights, [&](const Parameter& parameter) {
      return parameter.info.name == name || parameter.info.shown_name() == name;
    });
    if (input == inputs.end() && weight == weights.end()) {
      reject("{}: it has no input or weight named '{}'; its inputs are {}, and `burnish inspect` lists its weights",
             network.file().name(), name, names_of(inputs));
    }
    if (std::ranges::count(names, name) > 1) reject("'{}' is named twice; name it once", name);
    const DType dtype = input != inputs.end() ? input->dtype : weight->info.type.dtype;
    if (!is_inexact(dtype)) reject("'{}' is {}, which has no derivative; name a floating-point tensor", name, dtype);
    if (input != inputs.end()) {
      places_.push_back({name, true, static_cast<size_t>(input - inputs.begin())});
    } else {
      places_.push_back({name, false, inputs.size() + weights_.size()});
      weights_.push_back(weight - weights.begin());
    }
  }
}

Arrays Variables::arguments(const Network& network, Arrays inputs, const Arrays& extras) const {
  for (const size_t weight : weights_) inputs.push_back(network.parameters[weight].value);
  inputs.insert(inputs.end(), extras.begin(), extras.end());
  return inputs;
}

Variables::Traced Variables::trace(const Network& network, const ir::Values& arguments, ir::Reader& reader) const {
  const auto weights = arguments.begin() + std::ssize(network.file().inputs());
  const auto extras = weights + std::ssize(weights_);
  Traced traced{
      Trace(network, reader, weights_, {weights, extras}), {arguments.begin(), weights}, {}, {extras, arguments.end()}};
  for (const Place& place : places_) traced.variables.push_back(arguments[place.argument]);
  return traced;
}

runtime::Function reverse_mode(const Network& network, const Variables& variables, const std::vector<size_t>& outputs) {
  const auto body = [=](const ir::Values& arguments, ir::Reader& reader) {
    const Variables::Traced traced = variables.trace(network, arguments, reader);
    const ir::Values results = traced.model.outputs(traced.inputs);
    ir::Values cotangents(results.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      const size_t output = outputs[i];
      cotangents[output] =
          matched(traced.extras[i], results[output], "cotangent", network.file().outputs()[output].name);
    }
    return ir::or_zeros(ir::vjp(results, traced.variables, cotangents), traced.variables);
  };
  return runtime::Function(body, network.target);
}

runtime::Function forward_mode(const Network& network, const Variables& variables) {
  const auto body = [=](const ir::Values& arguments, ir::Reader& reader) {
    Variables::Traced traced = variables.trace(network, arguments, reader);
    for (size_t i = 0; i < variables.size(); ++i) {
      traced.extras[i] = matched(traced.extras[i], traced.variables[i], "tangent", variables.name(i));
    }
    const ir::Values results = traced.model.outputs(traced.inputs);
    return ir::or_zeros(ir::jvp(results, traced.variables, traced.extras), results);
  };
  return runtime::Function(body, network.target);
}

}  // namespace burnish::model
