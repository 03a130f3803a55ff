#include "runtime/guards.h"

#include <algorithm>

#include "core/errors.h"
#include "graph/leaves.h"
#include "graph/views.h"
#include "runtime/transfer.h"

namespace burnish::runtime {
namespace {

// Results up to this size are kept between reads, so that a later read does not run the whole model again.
constexpr int64_t kKeptElements = 4096;

class Guard final : public ir::Op {
 public:
  Guard(size_t position, Array expected) : position_(position), expected_(std::move(expected)) {}
  std::string_view name() const override { return "Guard"; }
  std::string attributes() const override { return fmt::format("{}@{}", position_, fmt::ptr(expected_.data())); }
  Types infer(const Types&) const override { return {{DType::Bool, {}}}; }

  void evaluate(const Arrays& inputs, const Arrays& outputs) const override {
    if (!inputs[0].identical(expected_)) throw GuardFailure(position_, inputs[0].copy());
    outputs[0].set(0, 1.0);
  }

 private:
  size_t position_;
  Array expected_;
};

}  // namespace

GuardingReader::GuardingReader(const ir::Values& parameters, const Arrays& inputs, Arrays answers, Evaluate evaluate)
    : evaluate_(std::move(evaluate)), answers_(std::move(answers)) {
  for (size_t i = 0; i < inputs.size(); ++i) known_[parameters[i]] = inputs[i];
}

Array GuardingReader::read(const ir::Value& value) {
  if (value.node()->is_static()) return constants_(value);
  if (const auto found = guarded_.find(value); found != guarded_.end()) return found->second;
  const size_t position = guards_.size();
  // A copy, since the caller may reuse the memory of an input.
  if (position == answers_.size()) answers_.push_back(to_host(compute(value)).copy());
  guards_.push_back(ir::make<Guard>({value}, position, answers_[position]));
  return guarded_[value] = known_[value] = answers_[position];
}

Array GuardingReader::compute(const ir::Value& value) {
  if (known_.contains(value)) return known_[value];
  ir::Values frontier;
  const auto is_known = [&](const ir::NodePtr& node) {
    const ir::Values outputs = ir::outputs_of(node);
    if (!std::ranges::all_of(outputs, [&](const ir::Value& output) { return known_.contains(output); })) return false;
    frontier.insert(frontier.end(), outputs.begin(), outputs.end());
    return true;
  };
  ir::Values wanted{value};
  for (const ir::NodePtr& node : ir::topological_order({value}, is_known)) {
    if (node->is_static() || node->as<ir::View>() != nullptr) continue;
    for (const ir::Value& output : ir::outputs_of(node)) {
      if (output != value && output.size() <= kKeptElements) wanted.push_back(output);
    }
  }
  Arrays arrays;
  for (const ir::Value& input : frontier) arrays.push_back(known_[input]);
  const ir::Values parameters = ir::parameters(ir::types_of(frontier));
  const Arrays results = evaluate_({parameters, ir::substitute(wanted, frontier, parameters)}, arrays);
  for (size_t i = 0; i < wanted.size(); ++i) known_[wanted[i]] = results[i];
  return results[0];
}

}  // namespace burnish::runtime
