#include "graph/node.h"

#include <algorithm>
#include <utility>

#include "core/errors.h"
#include "graph/leaves.h"

namespace burnish::ir {
namespace {

thread_local std::shared_ptr<const std::string> current_origin;

}  // namespace

Types types_of(const Values& values) {
  Types types;
  types.reserve(values.size());
  for (const Value& value : values) types.push_back(value.type());
  return types;
}

void Op::evaluate(const Arrays&, const Arrays&) const { fail("{} has no reference evaluation", name()); }
Values Op::jvp(const Values&, const Values&, const Values&) const { fail("{} has no derivative rule", name()); }
Values Op::transpose(const Values&, const std::vector<bool>&, const Values&) const { fail("{} is not linear", name()); }
Values Op::decompose(const Values&) const { return {}; }
Values Op::backward(const Values&, const Values&, const std::vector<bool>&, const Values&) const { return {}; }

Node::Node(OpPtr op, Values inputs) : op_(std::move(op)), inputs_(std::move(inputs)), origin_(current_origin) {
  look_at_inputs();
  infer_types();
}

Node::Node(const Node& like, Values inputs)
    : op_(like.op_), inputs_(std::move(inputs)), types_(like.types_), origin_(current_origin) {
  look_at_inputs();
  const auto have_one_type = [](const Value& a, const Value& b) {
    return &a.type() == &b.type() || a.type() == b.type();
  };
  if (!std::ranges::equal(inputs_, like.inputs_, have_one_type)) infer_types();
}

void Node::look_at_inputs() {
  for (const Value& input : inputs_) {
    if (!input) reject("an operand of {} is missing", op_->name());
    is_static_ = is_static_ && input.node()->is_static();
  }
  if (inputs_.empty() && as<Parameter>() != nullptr) is_static_ = false;
}

void Node::infer_types() {
  types_ = std::make_shared<const Types>(op_->infer(types_of(inputs_)));
  for (const Type& type : *types_) element_count(type.shape);  // rejects impossible shapes where they arise
}

// A long chain would overflow the stack if each node destroyed its operands.
Node::~Node() {
  Values dying = std::move(inputs_);
  while (!dying.empty()) {
    const NodePtr node = std::move(dying.back().node_);
    dying.pop_back();
    if (node.use_count() != 1) continue;
    std::ranges::move(node->inputs_, std::back_inserter(dying));
    node->inputs_.clear();
  }
}

Values outputs_of(const NodePtr& node) {
  Values outputs;
  outputs.reserve(node->types().size());
  for (int index = 0; index < std::ssize(node->types()); ++index) outputs.emplace_back(node, index);
  return outputs;
}

Values apply(OpPtr op, Values inputs) {
  return outputs_of(std::make_shared<const Node>(std::move(op), std::move(inputs)));
}

OriginScope::OriginScope(std::string origin)
    : outer_(std::exchange(current_origin, std::make_shared<const std::string>(std::move(origin)))) {}

OriginScope::OriginScope(const Node& like) : outer_(current_origin) {
  if (like.origin_) current_origin = like.origin_;
}

OriginScope::~OriginScope() { current_origin = std::move(outer_); }

void rethrow_at(std::string_view origin) {
  try {
    throw;
  } catch (const InputError& error) {
    if (origin.empty()) throw;
    reject("{}: {}", origin, error.what());
  }
}

}  // namespace burnish::ir
