#include "train/derivatives.h"

#include <algorithm>

#include "autodiff/jvp.h"
#include "autodiff/vjp.h"
#include "autodiff/zeros.h"
#include "core/errors.h"
#include "graph/builder.h"
#include "train/evaluation.h"
#include "train/settings.h"

namespace burnish::train {
namespace {

// Converts a tangent or cotangent to the dtype of the value that it goes with.
ir::Value matched(const ir::Value& given, const ir::Value& partner, std::string_view kind, const std::string& name) {
  if (given.shape() != partner.shape() || (is_complex(given.dtype()) && !is_complex(partner.dtype()))) {
    reject("the {} for '{}' is {}, but must be {}", kind, name, to_string(given.type()), to_string(partner.type()));
  }
  return ir::convert(given, partner.dtype());
}

// Gives the gradients of the sum of the loss, or of the first output if `loss` is null, and then the loss's count.
runtime::Function summed_gradients(const Network& network, const Variables& variables, const Loss* loss) {
  const auto body = [&, loss](const ir::Values& arguments, ir::Reader& reader) {
    const Variables::Traced traced = variables.trace(network, arguments, reader);
    const ir::Value& output = traced.outputs[network.loss_at.empty() ? network.file->prediction() : 0];
    if (!is_float(output.dtype())) {
      reject("{}: '{}' is not of floating-point numbers, so it has no gradient", network.file->name(),
             network.prediction_name());
    }
    const ir::Values total = loss != nullptr ? loss->total(output, traced.extras[0])
                                             : ir::Values{ir::sum(output), ir::scalar(1, DType::Float32)};
    ir::Values results = ir::gradients(total[0], traced.variables);
    results.push_back(total[1]);
    return results;
  };
  return runtime::Function(body, network.target);
}

// Adds up the weights' gradients and joins the inputs', over the pieces of a data set.
class GradientTotals {
 public:
  GradientTotals(const Variables& variables, int64_t all_rows)
      : variables_(variables), all_rows_(all_rows), totals_(variables.size()) {}

  void add(const Arrays& results, std::span<const int64_t> rows) {
    count_ += results.back().get<double>(0);
    for (size_t i = 0; i < totals_.size(); ++i) {
      Array& total = totals_[i];
      if (variables_.is_input(i)) {
        join_rows(total, results[i].copy(), rows, all_rows_, "the gradient of an input");
      } else if (!total) {
        total = results[i].copy();
      } else {
        for (int64_t k = 0; k < total.size(); ++k) total.set(k, total.get<Complex>(k) + results[i].get<Complex>(k));
      }
    }
  }

  const Arrays& sums() const { return totals_; }

  const Arrays& means() {
    for (const Array& total : totals_) {
      for (int64_t k = 0; k < total.size(); ++k) total.set(k, total.get<Complex>(k) / count_);
    }
    return totals_;
  }

 private:
  const Variables& variables_;
  int64_t all_rows_;
  Arrays totals_;
  double count_ = 0;
};

}  // namespace

Variables::Variables(const Network& network, const std::vector<std::string>& names) {
  const auto& inputs = network.file->inputs();
  const auto& weights = network.file->weights();
  for (const std::string& name : names) {
    const auto input = std::ranges::find(inputs, name, &importer::Port::name);
    const auto weight =
        std::ranges::find_if(weights, [&](const auto& info) { return info.name == name || info.shown_name() == name; });
    if (input == inputs.end() && weight == weights.end()) {
      reject("{}: it has no input or weight named '{}'; its inputs are {}, and `burnish inspect` lists its weights",
             network.file->name(), name, names_of(inputs));
    }
    if (std::ranges::count(names, name) > 1) reject("'{}' is named twice; name it once", name);
    const DType dtype = input != inputs.end() ? input->dtype : weight->type.dtype;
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
  for (const size_t weight : weights_) inputs.push_back(network.weights[weight]);
  inputs.insert(inputs.end(), extras.begin(), extras.end());
  return inputs;
}

Variables::Traced Variables::trace(const Network& network, const ir::Values& arguments, ir::Reader& reader) const {
  const auto weights = arguments.begin() + std::ssize(network.file->inputs());
  const auto extras = weights + std::ssize(weights_);
  Traced traced{
      network.trace({arguments.begin(), weights}, reader, weights_, {weights, extras}, {.output = network.loss_at}),
      {},
      {extras, arguments.end()}};
  for (const Place& place : places_) traced.variables.push_back(arguments[place.argument]);
  return traced;
}

runtime::Function reverse_mode(const Network& network, const Variables& variables, const std::vector<size_t>& outputs) {
  const auto body = [=](const ir::Values& arguments, ir::Reader& reader) {
    const Variables::Traced traced = variables.trace(network, arguments, reader);
    ir::Values cotangents(traced.outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      const size_t output = outputs[i];
      cotangents[output] =
          matched(traced.extras[i], traced.outputs[output], "cotangent", network.file->outputs()[output].name);
    }
    return ir::or_zeros(ir::vjp(traced.outputs, traced.variables, cotangents), traced.variables);
  };
  return runtime::Function(body, network.target);
}

runtime::Function forward_mode(const Network& network, const Variables& variables) {
  const auto body = [=](const ir::Values& arguments, ir::Reader& reader) {
    Variables::Traced traced = variables.trace(network, arguments, reader);
    for (size_t i = 0; i < variables.size(); ++i) {
      traced.extras[i] = matched(traced.extras[i], traced.variables[i], "tangent", variables.name(i));
    }
    return ir::or_zeros(ir::jvp(traced.outputs, traced.variables, traced.extras), traced.outputs);
  };
  return runtime::Function(body, network.target);
}

Arrays gradients(const Network& network, const Variables& variables, const data::Table& table,
                 const DataOptions& options) {
  if (!options.loss.empty() || !options.loss_model.empty()) {
    Examples examples(network, table, options.target, loss_choice(options), options.batch_size, options.on_note);
    const runtime::Function function = summed_gradients(network, variables, &examples.loss());
    GradientTotals totals(variables, std::ssize(examples.rows()));
    for_each_piece(examples.rows(), examples.piece(), [&](std::span<const int64_t> rows) {
      const Batch& batch = examples.gather(rows);
      totals.add(function(variables.arguments(network, batch.inputs, batch.targets)), rows);
    });
    return totals.means();
  }
  Inputs inputs(network, table, find_target(*network.file, table, options.target), options.on_note);
  const runtime::Function function = summed_gradients(network, variables, nullptr);
  if (inputs.go_whole(options.batch_size)) {
    Arrays results = function(variables.arguments(network, inputs.whole(), {}));
    results.pop_back();
    return results;
  }
  GradientTotals totals(variables, inputs.rows());
  Arrays batch;
  for_each_piece(all_axes(inputs.rows()), inputs.piece_for(options.batch_size), [&](std::span<const int64_t> rows) {
    inputs.gather(rows, batch);
    totals.add(function(variables.arguments(network, batch, {})), rows);
  });
  return totals.sums();
}

}  // namespace burnish::train
