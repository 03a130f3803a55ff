#include "onnx/link.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "core/errors.h"
#include "onnx/expansion.h"
#include "onnx/node_order.h"
#include "onnx/registry.h"

namespace burnish::importer {
namespace {

struct Scope {
  const Scope* outer = nullptr;
  std::unordered_map<std::string, int> slots;

  /// Inside a function: the attributes that it was called with, and the caller's name.
  const std::vector<Attribute>* arguments = nullptr;
  std::string prefix;
  int depth = 0;  // of the graphs and calls around it
};

class Linker {
 public:
  explicit Linker(const ModelDef& model) {
    for (const FunctionDef& function : model.functions) {
      functions_[{function.domain, function.name, function.overload}] = &function;
    }
  }

  LinkedGraph link(const GraphDef& main) && {
    LinkedGraph result{link_graph(main, {})};
    order_and_prune(result.graph, slots_);
    result.slots = slots_;
    for (const auto& entry : counts_) result.operators.push_back(entry.second);
    std::ranges::stable_sort(result.operators, std::greater(), &OperatorCount::count);
    return result;
  }

 private:
  void define(Name& name, Scope& scope) {
    if (name.text.empty()) return;
    name.slot = slots_++;
    if (!scope.slots.emplace(name.text, name.slot).second) reject("the value '{}' is defined twice", name.text);
  }

  static void resolve(Name& name, const Scope& innermost) {
    if (name.text.empty()) return;
    for (const Scope* scope = &innermost; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->slots.find(name.text); found != scope->slots.end()) {
        name.slot = found->second;
        return;
      }
    }
    reject("nothing in the model gives the value '{}'", name.text);
  }

  GraphDef link_graph(GraphDef graph, const Scope& outer) {
    Scope scope{&outer, {}, outer.arguments, outer.prefix, outer.depth + 1};
    for (Name& input : graph.inputs) define(input, scope);
    for (WeightBinding& weight : graph.weights) define(weight.name, scope);
    link_nodes(std::exchange(graph.nodes, {}), scope, graph.nodes);
    for (Name& output : graph.outputs) {
      resolve(output, scope);
      if (!output) reject("an output of a graph has no name");
    }
    return graph;
  }

  // Outputs are defined first, since files are not always sorted.
  void link_nodes(std::vector<NodeDef> nodes, Scope& scope, std::vector<NodeDef>& linked) {
    for (NodeDef& node : nodes) {
      for (Name& output : node.outputs) define(output, scope);
    }
    for (NodeDef& node : nodes) {
      if (!scope.prefix.empty()) node.name = scope.prefix + (node.name.empty() ? node.op : node.name);
      expansion_.add(node, scope.depth);
      const auto function = functions_.find({node.domain, node.op, node.overload});
      try {
        for (Name& input : node.inputs) resolve(input, scope);
        link_attributes(node, scope);
        if (function == functions_.end()) identify(node);
      } catch (...) {
        ir::rethrow_at(node.origin());
      }
      if (function == functions_.end()) {
        linked.push_back(std::move(node));
      } else {
        inline_call(node, *function->second, scope.depth + 1, linked);
      }
    }
  }

  void link_attributes(NodeDef& node, const Scope& scope) {
    for (Attribute& attribute : std::exchange(node.attributes, {})) {
      if (auto* graph = std::get_if<GraphPtr>(&attribute.value)) {
        *graph = std::make_shared<const GraphDef>(link_graph(**graph, scope));
      } else if (const auto* reference = std::get_if<AttributeReference>(&attribute.value)) {
        if (scope.arguments == nullptr) reject("the attribute '{}' is a reference outside a function", attribute.name);
        const auto given = std::ranges::find(*scope.arguments, reference->name, &Attribute::name);
        if (given == scope.arguments->end()) continue;
        expansion_.add(*given, scope.depth);
        attribute.value = given->value;
      }
      node.attributes.push_back(std::move(attribute));
    }
  }

  void identify(NodeDef& node) {
    const std::string name = node.qualified_op();
    node.known = find_operator(name);
    if (node.domain.empty() && node.opset <= 0) reject("the model imports no version of the default domain");
    OperatorCount& entry = counts_.try_emplace(name, OperatorCount{name, 0, node.known != nullptr}).first->second;
    ++entry.count;
  }

  void inline_call(const NodeDef& call, const FunctionDef& function, int depth, std::vector<NodeDef>& linked) {
    if (std::ranges::find(callers_, &function) != callers_.end()) reject("the function '{}' calls itself", call.op);
    const GraphDef& body = function.body;
    if (call.inputs.size() > body.inputs.size() || call.outputs.size() > body.outputs.size()) {
      reject("{}: the function has only {} inputs and {} outputs", call.origin(), body.inputs.size(),
             body.outputs.size());
    }
    callers_.push_back(&function);
    NodeDef signature{.inputs = body.inputs, .attributes = function.defaults};
    expansion_.add(signature, depth);
    link_attributes(signature, {.depth = depth});  // a default may be a graph
    std::vector<Attribute> arguments = call.attributes;
    arguments.insert(arguments.end(), signature.attributes.begin(), signature.attributes.end());
    Scope scope{nullptr, {}, &arguments, (call.name.empty() ? call.op : call.name) + "/", depth};
    for (size_t i = 0; i < body.inputs.size(); ++i) {
      scope.slots[body.inputs[i].text] = i < call.inputs.size() ? call.inputs[i].slot : -1;
    }
    link_nodes(body.nodes, scope, linked);
    callers_.pop_back();
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      Name result = body.outputs[i];
      resolve(result, scope);
      linked.push_back({.name = call.name,
                        .op = "Identity",
                        .inputs = {result},
                        .outputs = {call.outputs[i]},
                        .known = find_operator("Identity")});
      expansion_.add(linked.back(), depth);
    }
  }

  std::map<std::tuple<std::string, std::string, std::string>, const FunctionDef*> functions_;
  std::vector<const FunctionDef*> callers_;
  Expansion expansion_;
  std::map<std::string, OperatorCount> counts_;
  int slots_ = 0;
};

}  // namespace

LinkedGraph link(const ModelDef& model) { return Linker(model).link(model.graph); }

}  // namespace burnish::importer
