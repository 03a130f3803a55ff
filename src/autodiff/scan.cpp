#include "autodiff/scan.h"

#include <algorithm>
#include <atomic>
#include <unordered_set>

#include "autodiff/jvp.h"
#include "autodiff/vjp.h"
#include "core/errors.h"
#include "graph/builder.h"
#include "graph/reference.h"

namespace burnish::ir {
namespace {

std::atomic<uint64_t> scans_made{0};

Values joined(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Values picked(const Values& values, const std::vector<size_t>& positions) {
  Values result;
  result.reserve(positions.size());
  for (const size_t position : positions) result.push_back(values[position]);
  return result;
}

// Puts consecutive values of `source`, from `next` on, at `positions`.
void deal(const Values& source, size_t& next, const std::vector<size_t>& positions, Values& target) {
  for (const size_t position : positions) target[position] = source[next++];
}

template <class Predicate>
std::vector<size_t> positions_where(size_t begin, size_t end, Predicate holds) {
  std::vector<size_t> positions;
  for (size_t position = begin; position < end; ++position) {
    if (holds(position)) positions.push_back(position);
  }
  return positions;
}

// Cuts `outputs` off from all that does not depend on `arguments`. The values at the cut become further parameters, and
// are added to `captured`. Scalar constants and broadcasts stay inside, where they cost no memory.
Graph close_over(const Values& arguments, const Values& outputs, Values& captured) {
  Graph body{arguments, {}};
  std::unordered_map<Value, Value> inside;
  std::unordered_set<const Node*> varying;
  for (const Value& argument : arguments) {
    inside[argument] = argument;
    varying.insert(argument.node().get());
  }
  const std::function<Value(const Value&)> bring = [&](const Value& value) -> Value {
    if (const auto found = inside.find(value); found != inside.end()) return found->second;
    if (uniform_value(value)) return value;
    if (value.made_by<Broadcast>() != nullptr) return broadcast_to(bring(value.input(0)), value.shape());
    captured.push_back(value);
    body.inputs.push_back(parameter(value.type()));
    return inside[value] = body.inputs.back();
  };
  const auto varies = [&](const Value& value) { return varying.contains(value.node().get()); };
  for (const NodePtr& node : topological_order(outputs)) {
    if (std::ranges::none_of(node->inputs(), varies)) continue;
    varying.insert(node.get());
    const OriginScope scope(*node);
    Values operands = node->inputs();
    for (Value& operand : operands) operand = bring(operand);
    for (const Value& result : reapply(node, operands)) inside[{node, result.index()}] = result;
  }
  for (const Value& output : outputs) body.outputs.push_back(bring(output));
  return body;
}

}  // namespace

Scan::Scan(Graph body, size_t carries, size_t sequences, int64_t length, bool reversed)
    : body(std::move(body)),
      carries(carries),
      sequences(sequences),
      length(length),
      reversed(reversed),
      serial_(++scans_made) {}

std::string Scan::attributes() const {
  return fmt::format("body={} length={}{}", serial_, length, reversed ? " reversed" : "");
}

Types Scan::infer(const Types& inputs) const {
  Types expected = types_of(body.inputs);
  for (size_t i = carries; i < carries + sequences; ++i) expected[i].shape.insert(expected[i].shape.begin(), length);
  if (inputs != expected) reject("the operands of a loop of {} steps do not match its body", length);
  Types results = types_of(body.outputs);
  if (results.size() < carries || !std::equal(inputs.begin(), inputs.begin() + int64_t(carries), results.begin())) {
    reject("a loop's body must give back the types that it carries");
  }
  for (size_t i = carries; i < results.size(); ++i) results[i].shape.insert(results[i].shape.begin(), length);
  return results;
}

void Scan::evaluate(const Arrays& inputs, const Arrays& outputs) const {
  Arrays arguments = inputs;
  for (int64_t step = 0; step < length; ++step) {
    const int64_t row = reversed ? length - 1 - step : step;
    for (size_t i = carries; i < carries + sequences; ++i) {
      arguments[i] = inputs[i].rows(row, 1).reshaped(body.inputs[i].shape());
    }
    const Arrays results = ir::evaluate(body, arguments);
    std::copy_n(results.begin(), carries, arguments.begin());
    for (size_t i = carries; i < results.size(); ++i) outputs[i].rows(row, 1).assign(results[i]);
  }
  for (size_t i = 0; i < carries; ++i) outputs[i].assign(arguments[i]);
}

// One loop carries the values and their tangents together.
Values Scan::jvp(const Values& inputs, const Values& outputs, const Values& tangents) const {
  const size_t first_whole = carries + sequences;
  const auto has_derivative = [&](size_t i) { return is_inexact(outputs[i].dtype()); };
  const auto moving_carries = positions_where(0, carries, has_derivative);
  const auto moving_rows = positions_where(carries, first_whole, [&](size_t i) { return bool(tangents[i]); });
  const auto moving_results = positions_where(carries, outputs.size(), has_derivative);

  Values initial = part(inputs, 0, carries);
  for (const size_t i : moving_carries) initial.push_back(or_zeros(tangents[i], inputs[i].type()));
  const auto step = [&](const Values& carried, const Values& rows) {
    Values seeds = tangents;
    size_t next = carries;
    deal(carried, next, moving_carries, seeds);
    next = sequences;
    deal(rows, next, moving_rows, seeds);
    Values slopes = ir::jvp(body.outputs, body.inputs, seeds);
    for (size_t i = 0; i < slopes.size(); ++i) slopes[i] = or_zeros(slopes[i], body.outputs[i].type());
    const Values results =
        joined(joined(part(body.outputs, 0, carries), picked(slopes, moving_carries)), picked(slopes, moving_results));
    const Values arguments = joined(part(carried, 0, carries), part(rows, 0, sequences));
    return substitute(results, body.inputs, joined(arguments, part(inputs, first_whole, inputs.size())));
  };
  const Values scanned = joined(part(inputs, carries, first_whole), picked(tangents, moving_rows));
  const Values results = scan(initial, scanned, length, reversed, step);

  Values output_tangents(outputs.size());
  size_t next = carries;
  deal(results, next, moving_carries, output_tangents);
  deal(results, next, moving_results, output_tangents);
  return output_tangents;
}

Values Scan::carries_before_each_step(const Values& inputs, const Values& outputs) const {
  const auto stacked = body.outputs.begin() + static_cast<int64_t>(carries);
  Values histories;
  for (size_t i = 0; i < carries; ++i) {
    const auto twin = std::find(stacked, body.outputs.end(), body.outputs[i]);
    if (twin == body.outputs.end()) {
      const Graph recording{body.inputs, joined(part(body.outputs, 0, carries), part(body.inputs, 0, carries))};
      const auto op = std::make_shared<const Scan>(recording, carries, sequences, length, reversed);
      return part(ir::apply(op, inputs), carries, 2 * carries);
    }
    const Value first = expand_dims(inputs[i], 0);
    const Value later = slice(outputs[twin - body.outputs.begin()], 0, reversed ? 1 : 0, length - 1);
    histories.push_back(reversed ? concat({later, first}, 0) : concat({first, later}, 0));
  }
  return histories;
}

// A loop the other way, which carries the carries' cotangents and the sums of those of the whole operands. Each step
// computes the body again from the carries that went into it, except for the values that the forward loop stacked.
Values Scan::backward(const Values& inputs, const Values& outputs, const std::vector<bool>& wanted,
                      const Values& cotangents) const {
  Values result = part(cotangents, 0, carries);
  result.resize(inputs.size());
  if (length == 0) return result;
  const size_t first_whole = carries + sequences;
  const auto moving_carries = positions_where(0, carries, [&](size_t i) { return is_inexact(inputs[i].dtype()); });
  const auto seeded_rows = positions_where(carries, outputs.size(), [&](size_t i) { return bool(cotangents[i]); });
  const auto wanted_rows = positions_where(carries, first_whole, [&](size_t i) { return wanted[i]; });

  // One step backwards, as a graph over the body's own values and these seeds.
  Values seeds(outputs.size());
  for (const auto* positions : {&moving_carries, &seeded_rows}) {
    for (const size_t i : *positions) seeds[i] = parameter(body.outputs[i].type());
  }
  Values sources = body.inputs;
  for (size_t i = carries; i < sources.size(); ++i) sources[i] = wanted[i] ? sources[i] : Value();
  Values pulled = transposed_jvp(body.outputs, sources, seeds);
  for (size_t i = 0; i < first_whole; ++i) pulled[i] = or_zeros(pulled[i], body.inputs[i].type());

  // A weight's gradient is a sum of thin products. Stacking their factors makes it one large product after the loop.
  const auto is_product = [&](size_t i) {
    return pulled[i] && pulled[i].rank() == 2 && pulled[i].made_by<MatMul>() != nullptr;
  };
  const auto multiplied = positions_where(first_whole, inputs.size(), is_product);
  const auto summed =
      positions_where(first_whole, inputs.size(), [&](size_t i) { return pulled[i] && !is_product(i); });
  Values initial;
  Values carried = picked(seeds, moving_carries);
  Values results = picked(pulled, moving_carries);
  for (const size_t i : moving_carries) initial.push_back(or_zeros(cotangents[i], inputs[i].type()));
  for (const size_t i : summed) {
    initial.push_back(zeros(inputs[i].type()));
    carried.push_back(parameter(inputs[i].type()));
    results.push_back(carried.back() + pulled[i]);
  }
  results = joined(results, picked(pulled, wanted_rows));
  for (const size_t i : multiplied)
    results = joined(results, {matrix_transpose(pulled[i].input(0)), pulled[i].input(1)});

  const Values row_values = joined(joined(part(body.inputs, 0, first_whole), picked(seeds, seeded_rows)),
                                   part(body.outputs, carries, outputs.size()));
  const Values scanned = joined(joined(carries_before_each_step(inputs, outputs), part(inputs, carries, first_whole)),
                                joined(picked(cotangents, seeded_rows), part(outputs, carries, outputs.size())));
  const Values totals = scan(initial, scanned, length, !reversed, [&](const Values& state, const Values& rows) {
    return substitute(results, joined(joined(carried, part(body.inputs, first_whole, inputs.size())), row_values),
                      joined(joined(state, part(inputs, first_whole, inputs.size())), rows));
  });

  size_t next = 0;
  for (const auto* positions : {&moving_carries, &summed, &wanted_rows}) deal(totals, next, *positions, result);
  for (const size_t i : multiplied) {
    const auto all_steps = [&](const Value& factor) {
      return reshape(factor, {length * factor.dim(1), factor.dim(2)});
    };
    result[i] = matmul(matrix_transpose(all_steps(totals[next])), all_steps(totals[next + 1]));
    next += 2;
  }
  return result;
}

Values scan(const Values& initial, const Values& sequences, int64_t length, bool reversed, const ScanStep& step) {
  const Values carries = parameters(types_of(initial));
  Values rows;
  for (const Value& sequence : sequences) {
    if (sequence.rank() == 0 || sequence.dim(0) != length) {
      reject("a loop of {} steps cannot scan {}", length, to_string(sequence.type()));
    }
    rows.push_back(parameter({sequence.dtype(), {sequence.shape().begin() + 1, sequence.shape().end()}}));
  }
  Values operands = joined(initial, sequences);
  Graph body = close_over(joined(carries, rows), step(carries, rows), operands);
  // Products are stacked too, so that reverse mode need not repeat them. The compiler drops those that nothing reads.
  const size_t asked = body.outputs.size();
  for (const NodePtr& node : topological_order(body.outputs)) {
    if (node->as<BilinearOp>() != nullptr) body.outputs.emplace_back(node, 0);
  }
  const auto op = std::make_shared<const Scan>(std::move(body), carries.size(), rows.size(), length, reversed);
  return part(ir::apply(op, std::move(operands)), 0, asked);
}

}  // namespace burnish::ir
