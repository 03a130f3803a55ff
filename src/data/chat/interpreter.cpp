#include "data/chat/interpreter.h"

#include <algorithm>
#include <span>
#include <utility>

#include "core/errors.h"

namespace burnish::data::jinja {
namespace {

using ScopePointer = std::shared_ptr<Scope>;

ScopePointer scope_within(ScopePointer outer) { return std::make_shared<Scope>(Scope{{}, std::move(outer)}); }

class Interpreter {
 public:
  explicit Interpreter(double budget) : budget_(budget) {}

  std::string text_of(const Node& block, const ScopePointer& scope) {
    std::string text;
    run(block, scope, text);
    return text;
  }

  int line() const { return line_; }

 private:
  enum class Flow { Next, Break, Continue };

  // Counts one node's cost and depth while it runs.
  class Step {
   public:
    Step(Interpreter& interpreter, const Node& node) : depth_(interpreter.depth_) {
      constexpr int kDeepest = 600;
      if (node.line > 0) interpreter.line_ = node.line;
      interpreter.budget_.spend(Budget::kStep + static_cast<double>(node.name.size()));
      if (++depth_ > kDeepest) fault("it nests or recurses too deeply");
    }
    Step(const Step&) = delete;
    Step& operator=(const Step&) = delete;
    ~Step() { --depth_; }

   private:
    int& depth_;
  };

  Flow run(const Node& node, const ScopePointer& scope, std::string& text) {
    const Step step(*this, node);
    const std::vector<Node>& parts = node.children;
    switch (node.kind) {
      case NodeKind::Block:
        for (const Node& statement : parts) {
          if (const Flow flow = run(statement, scope, text); flow != Flow::Next) return flow;
        }
        break;
      case NodeKind::If:
        for (size_t i = 0; i < parts.size(); i += 2) {
          if (i + 1 == parts.size()) return run(parts[i], scope, text);
          if (evaluate(parts[i], scope).is_true()) return run(parts[i + 1], scope, text);
        }
        break;
      case NodeKind::Print: {
        const Value value = evaluate(parts[0], scope);
        budget_.spend(2 * value.weight());  // as the text grows, it is copied
        text += to_text(value);
        break;
      }
      case NodeKind::For:
        return loop(node, scope, text);
      case NodeKind::Set:
        assign(parts[0], evaluate(parts[1], scope), scope);
        break;
      case NodeKind::Macro:
        scope->variables[node.name] = Value(Function{node.name, {}, &node, scope});
        break;
      default:
        return node.kind == NodeKind::Break ? Flow::Break : Flow::Continue;
    }
    return Flow::Next;
  }

  void assign(const Node& target, const Value& value, const ScopePointer& scope) {
    const Step step(*this, target);
    if (target.kind == NodeKind::Variable) {
      scope->variables[target.name] = value;
    } else if (target.kind == NodeKind::Attribute) {
      evaluate(target.children[0], scope).name_space()[target.name] = value;
    } else {
      const std::vector<Value> elements = elements_of(value, budget_);
      if (elements.size() != target.children.size())
        fault("it unpacks {} values into {} names", elements.size(), target.children.size());
      for (size_t i = 0; i < elements.size(); ++i) assign(target.children[i], elements[i], scope);
    }
  }

  static void describe_loop(std::span<const Value> elements, int64_t i, Variables& state) {
    const int64_t count = std::ssize(elements);
    state["index0"] = i;
    state["index"] = i + 1;
    state["revindex0"] = count - i - 1;
    state["revindex"] = count - i;
    state["first"] = i == 0;
    state["last"] = i + 1 == count;
    state["previtem"] = i > 0 ? elements[i - 1] : Value();
    state["nextitem"] = i + 1 < count ? elements[i + 1] : Value();
  }

  Flow loop(const Node& node, const ScopePointer& scope, std::string& text) {
    const auto scope_for = [&](const Value& element) {
      ScopePointer inner = scope_within(scope);
      assign(node.children[0], element, inner);
      return inner;
    };
    std::vector<Value> elements = elements_of(evaluate(node.children[1], scope), budget_);
    std::erase_if(elements,
                  [&](const Value& element) { return !evaluate(node.children[2], scope_for(element)).is_true(); });
    budget_.spend(16 * Budget::kStep);
    Variables& state = namespaces_.emplace_back(
        Variables{{"length", std::ssize(elements)}, {"depth", int64_t{1}}, {"depth0", int64_t{0}}});
    bool ran_whole = false;
    for (int64_t i = 0; i < std::ssize(elements); ++i) {
      describe_loop(elements, i, state);
      const ScopePointer inner = scope_for(elements[i]);
      inner->variables["loop"] = Value(&state);
      const Flow flow = run(node.children[3], inner, text);
      if (flow == Flow::Break) break;
      ran_whole |= flow == Flow::Next;
    }
    return ran_whole ? Flow::Next : run(node.children[4], scope_within(scope), text);
  }

  static Value look_up(const std::string& name, const Scope* scope) {
    for (; scope != nullptr; scope = scope->outer.get()) {
      if (const auto found = scope->variables.find(name); found != scope->variables.end()) return found->second;
    }
    if (name == "varargs" || name == "kwargs") unsupported(fmt::format("a macro's '{}'", name));
    return is_global_function(name) ? Value(Function{name}) : Value();
  }

  Value evaluate(const Node& node, const ScopePointer& scope) {
    const Step step(*this, node);
    const auto part = [&](size_t index) { return evaluate(node.children[index], scope); };
    switch (node.kind) {
      case NodeKind::Constant:
        return node.constant;
      case NodeKind::Variable:
        return look_up(node.name, scope.get());
      case NodeKind::Attribute:
        return attribute_of(part(0), node.name, budget_);
      case NodeKind::Not:
        return !part(0).is_true();
      case NodeKind::Conditional:
        return part(part(0).is_true() ? 1 : 2);
      case NodeKind::Comparison:
        return holds(node, scope);
      case NodeKind::And:
      case NodeKind::Or: {
        const Value first = part(0);
        return first.is_true() == (node.kind == NodeKind::Or) ? first : part(1);
      }
      case NodeKind::Item: {
        const Value object = part(0);
        return item_of(object, part(1), budget_);
      }
      case NodeKind::Capture:
        return text_of(node.children[0], scope_within(scope));
      default:
        break;
    }
    Value made = node.kind == NodeKind::Call ? call(node, scope) : make(node, arguments_of(node.children, scope));
    budget_.spend(made.size());
    return made;
  }

  bool holds(const Node& comparison, const ScopePointer& scope) {
    Value left = evaluate(comparison.children[0], scope);
    for (const Node& link : std::span(comparison.children).subspan(1)) {
      const Value right = evaluate(link.children[0], scope);
      if (!compare(link.name, std::exchange(left, right), right, budget_)) return false;
    }
    return true;
  }

  Arguments arguments_of(std::span<const Node> nodes, const ScopePointer& scope) {
    Arguments arguments;
    for (const Node& node : nodes) {
      if (node.kind == NodeKind::Keyword)
        arguments.named.emplace_back(node.name, evaluate(node.children[0], scope));
      else
        arguments.positional.push_back(evaluate(node, scope));
    }
    return arguments;
  }

  // For the nodes that make a new value from those of all their children.
  Value make(const Node& node, Arguments arguments) {
    std::vector<Value>& values = arguments.positional;
    switch (node.kind) {
      case NodeKind::List:
        return Value::list(std::move(values));
      case NodeKind::Tuple:
        return Value::list(std::move(values), SequenceKind::Tuple);
      case NodeKind::Negative:
        return apply_operator("*", int64_t{-1}, values[0].is_integer() ? values[0] : values[0].number(), budget_);
      case NodeKind::Operator:
        return apply_operator(node.name, values[0], values[1], budget_);
      case NodeKind::Slice:
        return slice_of(values[0], values[1], values[2], values[3], budget_);
      case NodeKind::Dict: {
        Entries entries;
        for (size_t i = 0; i < values.size(); i += 2)
          budget_.spend(entries.emplace_back(values[i], values[i + 1]).first.size());
        return Value::dict(std::move(entries));
      }
      default:
        break;
    }
    const Value subject = values[0];
    values.erase(values.begin());
    spend_on_texts(arguments);
    return node.kind == NodeKind::Test ? apply_test(node.name, subject, arguments, budget_)
                                       : apply_filter(node.name, subject, arguments, budget_);
  }

  void spend_on_texts(const Arguments& arguments) {
    for (const Value& value : arguments.positional) budget_.spend(value.is_text() ? value.size() : 0);
    for (const auto& [name, value] : arguments.named) budget_.spend(value.is_text() ? value.size() : 0);
  }

  Value call(const Node& node, const ScopePointer& scope) {
    const Node& callee = node.children[0];
    const Value value = evaluate(callee, scope);
    if (value.is_undefined())
      unsupported(fmt::format("the {} '{}'", callee.kind == NodeKind::Variable ? "function" : "method", callee.name));
    const Function& function = value.function();
    const Arguments arguments = arguments_of(std::span(node.children).subspan(1), scope);
    if (function.macro != nullptr) return expand(function, arguments);
    spend_on_texts(arguments);
    return function.self ? call_method(*function.self, function.name, arguments, budget_)
                         : call_global(function.name, arguments, namespaces_, budget_);
  }

  Value expand(const Function& macro, const Arguments& arguments) {
    const std::span parameters(macro.macro->children.data(), macro.macro->children.size() - 1);
    const ScopePointer scope = scope_within(macro.scope.lock());
    if (!scope->outer) unsupported("a macro outside the block that defines it");
    if (arguments.positional.size() > parameters.size()) fault("it gives '{}' too many arguments", macro.name);
    budget_.spend(Budget::kStep * static_cast<double>(parameters.size() * (arguments.named.size() + 1)));
    for (size_t i = 0; i < arguments.positional.size(); ++i)
      scope->variables[parameters[i].name] = arguments.positional[i];
    for (const auto& [name, value] : arguments.named) {
      if (std::ranges::count(parameters, name, &Node::name) == 0) fault("'{}' has no parameter '{}'", macro.name, name);
      scope->variables[name] = value;
    }
    for (const Node& parameter : parameters) {
      if (!scope->variables.contains(parameter.name))
        scope->variables[parameter.name] = evaluate(parameter.children[0], scope);
    }
    return text_of(macro.macro->children.back(), scope);
  }

  Budget budget_;
  std::deque<Variables> namespaces_;
  int line_ = 1, depth_ = 0;
};

}  // namespace

std::string render(const Node& program, Variables variables, const std::string& place) {
  // Some templates pass over all messages for each one, or over a text character by character.
  constexpr double kLeastBudget = 256 << 20, kBudgetPerByte = 1024;
  double budget = kLeastBudget;
  for (const auto& [name, value] : variables) budget += kBudgetPerByte * value.weight();
  Interpreter interpreter(std::min(budget, 8 * kLeastBudget));
  try {
    return interpreter.text_of(program, std::make_shared<Scope>(Scope{std::move(variables)}));
  } catch (const Fault& cause) {
    reject_template(place, interpreter.line(), cause);
  } catch (const Refusal& refusal) {
    reject("the chat template in {} refuses the messages, saying {:?}; correct them", place,
           std::string_view(refusal.what()).substr(0, 500));
  }
}

}  // namespace burnish::data::jinja
