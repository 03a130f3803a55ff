#pragma once

#include "onnx/link.h"
#include "onnx/registry.h"

namespace burnish::importer {

/// One input of one node.
struct Use {
  const NodeDef* node;
  size_t position;

  const Role& role() const { return node->known != nullptr ? node->known->role(position) : kData; }
};

/// Where each value of a model comes from and goes to, by its slot, without tracing.
struct ValueFlow {
  struct Facts {
    const NodeDef* producer = nullptr;
    std::vector<Use> uses;
    std::vector<int> aliases;  // for a branch's result, the output of its If

    /// It depends on the model's inputs.
    bool is_data = false;

    /// It is an input that has only been cast, rearranged, resized or rescaled.
    bool is_raw_input = false;

    /// It holds a quantiser's levels, which have yet to be scaled.
    bool is_levels = false;
  };

  /// `values` follows the model's weights.
  ValueFlow(const LinkedGraph& linked, const Arrays& values);

  /// The shape of the data is not data, and neither is a setting computed from it.
  bool meets_data(const NodeDef& node) const;

  bool any_input(const NodeDef& node, bool Facts::* fact) const;
  bool takes_result_of(const NodeDef& node, std::string_view op) const;

  /// True if a raw input reaches a layer with weights, and is still raw there.
  bool feeds_a_layer(const Name& raw) const;

  std::vector<Facts> slots;
  std::vector<WeightBinding> bindings;

 private:
  void survey(const GraphDef& graph, const Arrays& values);
  bool keeps_input_raw(const NodeDef& node) const;
  bool gives_levels(const NodeDef& node) const;

  std::vector<bool> feeds_a_layer_;
};

}  // namespace burnish::importer
