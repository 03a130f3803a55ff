#include "autodiff/scan.h"
#include "onnx/operators/common.h"
#include "onnx/tracer.h"

// A loop becomes one Scan where its length is known and one trace of its body serves every step.
// Any other is unrolled, and a condition that depends on the data becomes a guard.
namespace burnish::importer {
namespace {

bool holds(const Call& n, const Value& condition) {
  if (!condition) reject("a condition must be a tensor");
  return n.read(as_scalar(condition)).get<double>(0) != 0;
}

Items branch(const Call& n) { return n.tracer().run(n.get_graph(holds(n, n[0]) ? "then_branch" : "else_branch"), {}); }

Items as_items(const Values& values) { return {values.begin(), values.end()}; }

Values tensors_or_unroll(const Items& items) {
  Values values;
  for (const Item& item : items) {
    if (!item.tensor) throw NeedsUnrolling();
    values.push_back(item.tensor);
  }
  return values;
}

void require_steady(const Values& carried, const Values& results) {
  for (size_t i = 0; i < carried.size(); ++i) {
    if (results[i].type() != carried[i].type()) throw NeedsUnrolling();
  }
}

// Collects the rows that the steps of an unrolled loop give.
class Stacks {
 public:
  explicit Stacks(size_t count) : rows_(count) {}

  // Takes them off the end of `results`.
  void take_from(Items& results) {
    const size_t first = results.size() - rows_.size();
    for (size_t i = 0; i < rows_.size(); ++i) {
      if (!results[first + i].tensor) reject("a scan output must be a tensor");
      rows_[i].push_back(results[first + i].tensor);
    }
    results.resize(first);
  }

  Items after(Items carries) const {
    for (const Values& rows : rows_) carries.emplace_back(rows.empty() ? zeros({DType::Float32, {0}}) : stack(rows, 0));
    return carries;
  }

 private:
  std::vector<Values> rows_;
};

// The body takes (step, condition, carries...) and gives (condition, carries..., rows...).
Items counted_loop(const Call& n, const GraphDef& body, const Items& carries, int64_t trips) {
  Values initial = tensors_or_unroll(carries);
  initial.insert(initial.begin(), scalar(0, DType::Int64));
  Values results = scan(initial, {}, trips, false, [&](const Values& carried, const Values&) {
    Items arguments = as_items(carried);
    arguments.insert(arguments.begin() + 1, scalar(1, DType::Bool));
    Values next = tensors_or_unroll(n.tracer().run_for_all_steps(body, arguments, carried));
    if (trips > 0 && n.has_input(1) && !(next[0].node()->is_static() && holds(n, next[0]))) throw NeedsUnrolling();
    next[0] = carried[0] + 1;
    require_steady(carried, next);
    return next;
  });
  return {results.begin() + 1, results.end()};
}

Items unrolled_loop(const Call& n, const GraphDef& body, Items carries, int64_t trips) {
  Stacks stacks(body.outputs.size() - carries.size() - 1);
  for (int64_t step = 0; step < trips; ++step) {
    n.tracer().count_unrolled_step();
    carries.insert(carries.begin(), {scalar(static_cast<double>(step), DType::Int64), scalar(1, DType::Bool)});
    carries = n.tracer().run(body, carries);
    stacks.take_from(carries);
    const bool goes_on = !n.has_input(1) || holds(n, carries[0].tensor);
    carries.erase(carries.begin());
    if (!goes_on) break;
  }
  return stacks.after(carries);
}

Items loop(const Call& n) {
  const GraphDef& body = n.get_graph("body");
  Items carries;
  for (size_t i = 2; i < n.input_count(); ++i) carries.push_back(n.item(i));
  if (body.outputs.size() <= carries.size()) reject("its body must give a condition and {} values", carries.size());
  const bool starts = !n.has_input(1) || holds(n, n[1]);
  const int64_t trips = starts ? std::max<int64_t>(n.read_int(0, INT64_MAX), 0) : 0;
  try {
    // Exporters write "no limit" as a huge count.
    if (trips >= INT32_MAX) throw NeedsUnrolling();
    return counted_loop(n, body, carries, trips);
  } catch (const NeedsUnrolling&) {
    return unrolled_loop(n, body, carries, trips);
  }
}

// The sequences run along their first axis. Gives the last states, and then the stacked rows.
Values scan_body(const Call& n, const Values& states, const Values& sequences) {
  const GraphDef& body = n.get_graph("body");
  if (body.outputs.size() < states.size()) reject("its body must give at least its {} states", states.size());
  const int64_t length = sequences[0].dim(0);
  try {
    return scan(states, sequences, length, false, [&](const Values& carried, const Values& rows) {
      Values arguments = carried;
      arguments.insert(arguments.end(), rows.begin(), rows.end());
      Values results = tensors_or_unroll(n.tracer().run_for_all_steps(body, as_items(arguments), arguments));
      require_steady(carried, results);
      return results;
    });
  } catch (const NeedsUnrolling&) {
    Stacks stacks(body.outputs.size() - states.size());
    Items carries = as_items(states);
    for (int64_t step = 0; step < length; ++step) {
      n.tracer().count_unrolled_step();
      for (const Value& sequence : sequences) carries.emplace_back(squeeze(slice(sequence, 0, step, 1), 0));
      carries = n.tracer().run(body, carries);
      stacks.take_from(carries);
    }
    Values results;
    for (const Item& item : stacks.after(carries)) {
      if (!item.tensor) reject("a state must be a tensor");
      results.push_back(item.tensor);
    }
    return results;
  }
}

Axes settings(const Call& n, std::string_view name, size_t count) {
  Axes values = n.get_ints(name, Axes(count, 0));
  if (values.size() != count) reject("'{}' must have {} entries, not {}", name, count, values.size());
  return values;
}

Values scan_operands(const Call& n, Values states, std::string_view directions_name) {
  const auto count = static_cast<size_t>(n.get_count("num_scan_inputs"));
  if (count > states.size()) reject("it has fewer inputs than 'num_scan_inputs' says");
  Values sequences(states.end() - static_cast<int64_t>(count), states.end());
  states.resize(states.size() - count);
  const Axes input_axes = settings(n, "scan_input_axes", count);
  const Axes input_directions = settings(n, directions_name, count);
  for (size_t i = 0; i < count; ++i) {
    sequences[i] = move_axis(sequences[i], input_axes[i], 0);
    if (input_directions[i] != 0) sequences[i] = reverse(sequences[i], 0);
  }
  Values results = scan_body(n, states, sequences);
  const Axes output_axes = settings(n, "scan_output_axes", results.size() - states.size());
  const Axes output_directions = settings(n, "scan_output_directions", output_axes.size());
  for (size_t i = 0; i < output_axes.size(); ++i) {
    Value& stacked = results[states.size() + i];
    stacked = move_axis(output_directions[i] != 0 ? reverse(stacked, 0) : stacked, 0, output_axes[i]);
  }
  return results;
}

// In opset 8 every operand has a batch axis first, and the first input may give each sample a length of its own.
Values scan_batch(const Call& n) {
  const Value& last = n.with_least_rank(n.input_count() - 1, 2);
  n.count_parts(last.dim(0), 8 * static_cast<int64_t>(n.input_count()));
  const Axes lengths = n.has_input(0) ? n.read_ints(0) : Axes(last.dim(0), last.dim(1));
  if (std::ssize(lengths) != last.dim(0)) reject("it needs a length for each of {} samples", last.dim(0));
  const int64_t state_count = static_cast<int64_t>(n.input_count()) - 1 - n.get_count("num_scan_inputs");
  std::vector<Values> samples(n.get_graph("body").outputs.size());
  for (int64_t sample = 0; sample < last.dim(0); ++sample) {
    Values operands = n.tensors(1);
    for (int64_t i = 0; i < std::ssize(operands); ++i) {
      operands[i] = squeeze(slice(operands[i], 0, sample, 1), 0);
      if (i >= state_count) operands[i] = slice(operands[i], 0, 0, lengths[sample]);
    }
    const Values results = scan_operands(n, operands, "directions");
    for (int64_t i = 0; i < std::ssize(results); ++i) {
      Shape shape = results[i].shape();
      if (i >= state_count) shape[0] = last.dim(1);
      samples[i].push_back(embed(results[i], Region::whole(results[i].shape()), shape));
    }
  }
  Values results;
  for (const Values& parts : samples) results.push_back(stack(parts, 0));
  return results;
}

Values scan_node(const Call& n) {
  return n.opset() < 9 ? scan_batch(n) : scan_operands(n, n.tensors(), "scan_input_directions");
}

Items map_sequence(const Call& n) {
  const GraphDef& body = n.get_graph("body");
  const size_t length = n.sequence(0).size();
  n.count_parts(static_cast<int64_t>(length), std::ssize(body.outputs) + 1);
  std::vector<Values> mapped(body.outputs.size());
  for (size_t step = 0; step < length; ++step) {
    Items arguments;
    for (size_t i = 0; i < n.input_count(); ++i) {
      if (n.item(i).sequence && n.sequence(i).size() != length) reject("its sequences differ in length");
      arguments.emplace_back(n.item(i).sequence ? n.sequence(i)[step] : n[i]);
    }
    const Items results = n.tracer().run(body, arguments);
    for (size_t i = 0; i < results.size(); ++i) {
      if (!results[i].tensor) reject("its body must give tensors");
      mapped[i].push_back(results[i].tensor);
    }
  }
  return {mapped.begin(), mapped.end()};
}

}  // namespace

void add_control_flow(Registry& registry) {
  registry.add("If", branch, {kSetting}).takes("else_branch then_branch");
  registry.add("Loop", loop, {kSetting, kSetting, kInitialState}).takes("body");
  registry.add("Scan", scan_node, {kInitialState})
      .takes(
          "body directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
          "scan_output_directions");
  registry.add("SequenceMap", map_sequence, {kData}).takes("body");
}

}  // namespace burnish::importer
