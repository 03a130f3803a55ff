#pragma once

#include <cmath>
#include <set>

#include "onnx/message/editor.h"

namespace burnish::importer {

/// A node that reads a matrix, filters or a table of floats.
struct WeightedNode {
  size_t node = 0;   // among the survey's
  size_t input = 1;  // that takes the weight
  std::string weight;
  bool is_transposed = false;  // on its way to the node
  int64_t size = 0;

  /// Of the weight as the node takes it: the axis of the outputs, or of a table's rows.
  int64_t axis = 0;

  /// No other layer comes before it, so its features may be of any sizes.
  bool is_first = false;

  /// No other layer comes after it, so nothing averages its errors out.
  bool is_last = false;

  /// A runtime has a kernel for it that takes 8-bit activations.
  bool takes_integers = false;
};

/// The tensors that are rounded to 8 bits, so that a runtime keeps to integers from one layer to the next.
struct IntegerRegion {
  struct Tensor {
    std::string ranged_as;  // the tensor whose range it takes

    /// Every reader gets the rounded one. Otherwise only the region's nodes do.
    bool is_result = false;

    /// Its readers make next to nothing of lower values.
    double floor = -INFINITY;
  };

  std::set<size_t> nodes;
  std::map<std::string, Tensor> tensors;
};

/// The stored tensor behind a layer's third input. Absent if there is none.
Array bias_of(const Editor& editor, const Editor::Node& layer);

/// True for a MatMul, and for a Gemm that is one with a bias.
bool is_plain_product(const Editor::Node& node);

/// What a quantiser needs to know of a graph.
class Survey {
 public:
  explicit Survey(const Editor& editor);

  std::vector<Editor::Node> nodes;
  std::vector<WeightedNode> layers;

  /// Of all the layers, with each shared weight once.
  int64_t weight_count = 0;

  /// For each tensor, the nodes that read it, in order.
  const std::vector<size_t>& readers_of(const std::string& tensor) const;

  /// The region of the layers with these outputs, and of the simple nodes that lie between their convolutions.
  /// What follows the last of them, such as a detector's tail, is never in it.
  IntegerRegion region_of(const std::set<std::string>& layer_outputs) const;

 private:
  /// All that these tensors are computed from through nodes that pass the test, with themselves.
  std::set<std::string> upstream_of(std::vector<std::string> tensors, bool (*passes)(const Editor::Node&)) const;

  void add_result(IntegerRegion& region, size_t node) const;
  double floor_for(const std::string& tensor) const;

  std::map<std::string, std::vector<size_t>> readers_;
  std::map<std::string, size_t> producers_;
  std::set<std::string> outputs_;
};

}  // namespace burnish::importer
