#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "onnx/description.h"
#include "onnx/item.h"

namespace burnish::importer {

class Tracer;

/// A node being traced, as its operator's import function sees it.
/// Every accessor rejects what is missing or of the wrong kind, unless it is given a fallback for the missing.
class Call {
 public:
  Call(const NodeDef& node, Tracer& tracer) : node_(node), tracer_(tracer) {}

  /// The same node with other inputs, for an operator that is written over another.
  Call with_inputs(Items inputs) const;

  const NodeDef& node() const { return node_; }
  Tracer& tracer() const { return tracer_; }
  int64_t opset() const { return node_.opset; }

  // Inputs.
  size_t input_count() const { return inputs_ ? inputs_->size() : node_.inputs.size(); }
  bool has_input(size_t position) const { return static_cast<bool>(item(position)); }
  const Item& item(size_t position) const;
  const ir::Value& operator[](size_t position) const;
  const ir::Values& sequence(size_t position) const;

  /// The same as [], and rejects another rank.
  const ir::Value& with_rank(size_t position, int64_t rank) const;
  const ir::Value& with_least_rank(size_t position, int64_t rank) const;

  /// An absent value for an omitted input.
  ir::Value optional(size_t position) const { return has_input(position) ? (*this)[position] : ir::Value(); }
  ir::Values tensors(size_t first = 0) const;

  // The contents of inputs. Reading one that depends on the model's inputs specialises the graph.
  Array read(const ir::Value& value) const;
  Axes read_ints(size_t position) const;
  std::vector<double> read_floats(size_t position) const;
  int64_t read_int(size_t position, std::optional<int64_t> fallback = {}) const;
  double read_float(size_t position, std::optional<double> fallback = {}) const;

  /// For a list that is an attribute in old opsets and an input in new ones.
  std::optional<Axes> ints_from(std::string_view name, size_t position) const;

  // Attributes.
  bool has(std::string_view name) const { return find(name) != nullptr; }
  int64_t get_int(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool get_flag(std::string_view name, bool fallback = false) const { return get_int(name, fallback) != 0; }

  /// An integer that must be at least one, and small enough to multiply by another.
  int64_t get_count(std::string_view name, std::optional<int64_t> fallback = {}) const;
  double get_float(std::string_view name, std::optional<double> fallback = {}) const;
  std::string get_string(std::string_view name, std::optional<std::string> fallback = {}) const;
  Axes get_ints(std::string_view name, std::optional<Axes> fallback = {}) const;
  std::vector<double> get_floats(std::string_view name, std::optional<std::vector<double>> fallback = {}) const;
  std::vector<std::string> get_strings(std::string_view name,
                                       std::optional<std::vector<std::string>> fallback = {}) const;
  Array get_tensor(std::string_view name) const;
  const GraphDef& get_graph(std::string_view name) const;
  DType get_dtype(std::string_view name, std::optional<DType> fallback = {}) const;

  /// A string that must be one of `choices`. The first is the default.
  std::string_view get_choice(std::string_view name, std::initializer_list<std::string_view> choices) const;

  /// Call it before building `parts` pieces of about `size` operands each, where a length decides how many.
  void count_parts(int64_t parts, int64_t size) const;

  // Outputs.
  size_t output_count() const { return node_.outputs.size(); }
  bool wants(size_t position) const { return position < output_count() && node_.outputs[position]; }

 private:
  const Attribute* find(std::string_view name) const;
  template <class T>
  T get(std::string_view name, std::optional<T> fallback, std::string_view kind) const;
  Array read_single(size_t position) const;
  Array read_list(size_t position) const;

  const NodeDef& node_;
  Tracer& tracer_;
  std::optional<Items> inputs_;
};

}  // namespace burnish::importer
