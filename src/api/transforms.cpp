#include "burnish/transforms.h"

#include <algorithm>

#include "api/access.h"
#include "api/computation.h"
#include "api/transform_scope.h"
#include "autodiff/jvp.h"
#include "autodiff/vjp.h"
#include "autodiff/zeros.h"
#include "core/device.h"
#include "core/errors.h"
#include "graph/builder.h"
#include "graph/graph.h"
#include "runtime/transfer.h"

namespace burnish {
namespace {

using api::TransformScope;
using ir::Values;

/// Builds derivatives from a function's results and its arguments.
using Derive = std::function<Values(const Values& results, const Values& arguments)>;

std::pair<Tensors, Tensors> differentiate(const TensorFunction& function, const Tensors& arguments,
                                          const Derive& derive) {
  // A descent that reads only its loss would otherwise recompute every earlier step each time.
  if (!TransformScope::is_active()) compute(arguments);
  const TransformScope scope;
  // Each argument passes through a node of its own, which tells it apart from the same tensor captured or given twice.
  const Values originals = api::values_of(arguments);
  Values marked;
  for (const ir::Value& value : originals) marked.push_back(ir::make<ir::Convert>({value}, value.dtype()));
  Values all = api::values_of(function(api::tensors_of(marked)));
  const int64_t result_count = std::ssize(all);
  std::ranges::copy(derive(Values(all), marked), std::back_inserter(all));
  const Tensors tensors = api::tensors_of(ir::substitute(all, marked, originals));
  return {{tensors.begin(), tensors.begin() + result_count}, {tensors.begin() + result_count, tensors.end()}};
}

void require_one_each(const Tensors& given, std::string_view kind, size_t needed, std::string_view partner) {
  if (given.size() != needed) reject("{} {} were given for {} {}; give one each", given.size(), kind, needed, partner);
}

std::function<Tensor(const Tensors&)> on_list(std::function<Tensor(const Tensor&)> function) {
  return [function = std::move(function)](const Tensors& arguments) { return function(arguments[0]); };
}

}  // namespace

std::function<std::pair<Tensor, Tensors>(const Tensors&)> value_and_grad(
    std::function<Tensor(const Tensors&)> function) {
  return [function = std::move(function)](const Tensors& arguments) {
    auto [results, gradients] =
        differentiate([&](const Tensors& marked) { return Tensors{function(marked)}; }, arguments,
                      [](const Values& outputs, const Values& marked) { return ir::gradients(outputs[0], marked); });
    return std::pair(results[0], std::move(gradients));
  };
}

std::function<std::pair<Tensor, Tensor>(const Tensor&)> value_and_grad(std::function<Tensor(const Tensor&)> function) {
  return [both = value_and_grad(on_list(std::move(function)))](const Tensor& argument) {
    const auto [value, gradients] = both({argument});
    return std::pair(value, gradients[0]);
  };
}

TensorFunction grad(std::function<Tensor(const Tensors&)> function) {
  return [both = value_and_grad(std::move(function))](const Tensors& arguments) { return both(arguments).second; };
}

std::function<Tensor(const Tensor&)> grad(std::function<Tensor(const Tensor&)> function) {
  return [both = value_and_grad(std::move(function))](const Tensor& argument) { return both(argument).second; };
}

std::pair<Tensors, Tensors> vjp(const TensorFunction& function, const Tensors& arguments, const Tensors& cotangents) {
  return differentiate(function, arguments, [&](const Values& results, const Values& marked) {
    require_one_each(cotangents, "cotangents", results.size(), "results");
    return ir::or_zeros(ir::vjp(results, marked, api::values_of(cotangents)), marked);
  });
}

std::pair<Tensors, Tensors> jvp(const TensorFunction& function, const Tensors& arguments, const Tensors& tangents) {
  require_one_each(tangents, "tangents", arguments.size(), "arguments");
  return differentiate(function, arguments, [&](const Values& results, const Values& marked) {
    return ir::or_zeros(ir::jvp(results, marked, api::values_of(tangents)), results);
  });
}

TensorFunction compile(TensorFunction function, const ExecutionOptions& options) {
  const auto shared = std::make_shared<const TensorFunction>(std::move(function));
  const auto trace = [shared](const Values& parameters, ir::Reader& reader) {
    const TransformScope scope(&reader);
    return api::values_of((*shared)(api::tensors_of(parameters)));
  };
  const runtime::Target target = api::target_of(options);
  return [shared, compiled = runtime::Function(trace, target),
          device = runtime::device_of(target)](const Tensors& arguments) {
    // An enclosing transform has to see the operations.
    if (TransformScope::is_active()) return (*shared)(arguments);
    const Arrays inputs = device != nullptr ? api::arrays_in_place(arguments) : api::arrays_of(arguments);
    const bool stays = std::ranges::any_of(inputs, [](const Array& input) { return input.device() != nullptr; });
    Arrays outputs;
    compiled.run(inputs, outputs, stays ? runtime::Results::OnDevice : runtime::Results::OnHost);
    if (stays) device->synchronize();  // so that a bad index is rejected here
    Tensors results;
    for (const Array& array : outputs) results.push_back(api::tensor_of(array));
    return results;
  };
}

}  // namespace burnish
