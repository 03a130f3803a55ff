#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

#include "core/array.h"

namespace burnish::ir {

using burnish::to_string;

class Node;
class Op;
using NodePtr = std::shared_ptr<const Node>;
using OpPtr = std::shared_ptr<const Op>;

/// One result of a node. A value keeps alive all that it was computed from, so building a graph is calling functions.
class Value {
 public:
  /// No value: converts to false, and stands for a zero tangent or cotangent.
  Value() = default;
  Value(NodePtr node, int index) : node_(std::move(node)), index_(index) {}

  explicit operator bool() const { return node_ != nullptr; }
  const NodePtr& node() const { return node_; }
  int index() const { return index_; }

  const Type& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int64_t rank() const { return type().rank(); }
  int64_t size() const { return type().size(); }

  /// The length of an axis; negative axes count from the end.
  int64_t dim(int64_t axis) const { return shape()[normalize_axis(axis, rank())]; }

  /// The operation that made this value, if it is a T.
  template <class T>
  const T* made_by() const;

  /// An operand of the node that made this value.
  const Value& input(size_t position) const;

  /// Identity, not element-wise comparison.
  bool operator==(const Value&) const = default;

 private:
  friend class Node;
  NodePtr node_;
  int index_ = 0;
};
using Values = std::vector<Value>;

inline Values part(const Values& values, size_t begin, size_t end) {
  return {values.begin() + static_cast<int64_t>(begin), values.begin() + static_cast<int64_t>(end)};
}

Types types_of(const Values& values);

/// A primitive or a composite, with its attributes. Immutable.
///
/// A primitive overrides `evaluate` and `jvp`, and `transpose` if it is linear in some operand.
/// A composite overrides `decompose`, and may name a backward composite.
class Op {
 public:
  virtual ~Op() = default;

  virtual std::string_view name() const = 0;

  /// Every attribute, as text. Two ops with the same name and attributes are the same function.
  virtual std::string attributes() const { return {}; }

  /// The results' types. Rejects operands that do not fit.
  virtual Types infer(const Types& inputs) const = 0;

  /// The reference: plain loops for every dtype, into outputs that are allocated but not initialised.
  virtual void evaluate(const Arrays& inputs, const Arrays& outputs) const;

  /// The outputs' tangents. Each is linear in `tangents`, of which at least one is present.
  virtual Values jvp(const Values& inputs, const Values& outputs, const Values& tangents) const;

  /// A cotangent for each operand flagged in `linear`. Only the types of those operands may be used.
  virtual Values transpose(const Values& inputs, const std::vector<bool>& linear, const Values& cotangents) const;

  /// The same results from simpler ops. Empty for a primitive.
  virtual Values decompose(const Values& inputs) const;

  /// A shortcut for reverse mode: a cotangent for each operand flagged in `wanted`. Empty where there is none.
  virtual Values backward(const Values& inputs, const Values& outputs, const std::vector<bool>& wanted,
                          const Values& cotangents) const;

  /// For an op that the compiler has no rule for: true if each row of the results, along their first axis, is the same
  /// function of that row of the operands alone.
  virtual bool keeps_rows_apart() const { return false; }
};

/// An op applied to operands.
class Node {
 public:
  Node(OpPtr op, Values inputs);

  /// The op of `like` on other operands. If those have the same types, it shares the results' types too.
  Node(const Node& like, Values inputs);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  const Op& op() const { return *op_; }
  const OpPtr& shared_op() const { return op_; }
  const Values& inputs() const { return inputs_; }
  const Types& types() const { return *types_; }

  /// What the user knows this node as, such as "node 'conv1' (Conv)". May be empty.
  std::string_view origin() const { return origin_ ? std::string_view(*origin_) : std::string_view(); }

  /// True if no parameter feeds this node, so that it can be evaluated while tracing.
  bool is_static() const { return is_static_; }

  template <class T>
  const T* as() const {
    const Op& op = *op_;
    // Passes ask this of every node many times, and a failing dynamic_cast compares names all the way up. All ops
    // are linked into one binary, so each class has one type_info.
    if constexpr (std::is_final_v<T>) {
      return &typeid(op) == &typeid(T) ? static_cast<const T*>(op_.get()) : nullptr;
    }
    return dynamic_cast<const T*>(op_.get());
  }

 private:
  friend class OriginScope;
  void look_at_inputs();
  void infer_types();

  OpPtr op_;
  mutable Values inputs_;  // changed only to take a dying graph apart
  std::shared_ptr<const Types> types_;
  std::shared_ptr<const std::string> origin_;
  bool is_static_ = true;
};

inline const Type& Value::type() const { return node_->types()[index_]; }
inline const Value& Value::input(size_t position) const { return node_->inputs()[position]; }
template <class T>
const T* Value::made_by() const {
  return node_->as<T>();
}

Values outputs_of(const NodePtr& node);

/// Makes a node and gives its results.
Values apply(OpPtr op, Values inputs);

/// The first result of a new node of op T.
template <class T, class... Attributes>
Value make(Values inputs, Attributes&&... attributes) {
  return ir::apply(std::make_shared<const T>(std::forward<Attributes>(attributes)...), std::move(inputs)).front();
}

/// While it lives, the nodes that this thread makes get the given origin.
class OriginScope {
 public:
  explicit OriginScope(std::string origin);
  explicit OriginScope(const Node& like);
  OriginScope(const OriginScope&) = delete;
  OriginScope& operator=(const OriginScope&) = delete;
  ~OriginScope();

 private:
  std::shared_ptr<const std::string> outer_;
};

/// Throws the exception in flight again, with the node's origin before its message if it is an InputError.
[[noreturn]] void rethrow_at(std::string_view origin);

}  // namespace burnish::ir

template <>
struct std::hash<burnish::ir::Value> {
  size_t operator()(const burnish::ir::Value& value) const {
    return std::hash<const void*>()(value.node().get()) + value.index();
  }
};
