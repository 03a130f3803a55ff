#pragma once

#include <set>

#include "model/trace.h"

namespace burnish::tasks {

/// A convolution or a product, with its bias, that no other lies behind.
struct LastLayer {
  std::string output;
  std::string product;  // the same before a bias that is added apart
  Type type;            // of the output, for the ending's example
  int64_t stride = 0;   // of a convolution's cells, in the input's pixels

  int64_t channels() const { return stride > 0 ? type.shape[1] : type.shape.back(); }
};

/// How a model for pictures ends: its last layers, and the tail that decodes what they give.
class Ending {
 public:
  /// Absent unless the model takes pictures. The network must outlive it, unchanged.
  static std::optional<Ending> of(const model::Network& network);

  const model::Network& network() const { return *network_; }

  /// In the order in which the outputs read them.
  const std::vector<LastLayer>& layers() const { return layers_; }

  /// The positions of the layers that share each grid of cells. Empty unless all are convolutions with `count` on each.
  std::vector<std::vector<size_t>> levels(size_t count) const;

  /// The tail's first node of this operator. Null if it has none.
  const importer::NodeDef* in_tail(std::string_view op) const;

  /// The value of a tensor, if that is one stored number.
  std::optional<double> number_at(const std::string& name) const;

  /// The names of the tensors that these are computed from, with themselves.
  std::set<std::string> sources_of(const std::vector<std::string>& names) const;

  /// For the example, which is blank pictures.
  Shape shape_of(const std::string& name) const;

  /// The model's outputs, were its last layers to give these.
  Arrays run_tail(const Arrays& raw) const;

  /// For a message: "2 last layers, [1,8,4,4] and [1,3,4,4]".
  std::string describe() const;

 private:
  const importer::NodeDef* producer_of(const std::string& name) const;
  std::string before_quantising(std::string name) const;
  std::optional<LastLayer> layer_ending_in(const std::string& name, const std::set<std::string>& from_data) const;
  void walk_back();
  Types types_at(const std::vector<std::string>& names) const;

  const model::Network* network_ = nullptr;
  std::map<std::string, const importer::NodeDef*> producers_;
  std::vector<const importer::NodeDef*> tail_;
  std::vector<LastLayer> layers_;
  Arrays example_;
};

/// The lengths of the first input as [N,C,H,W], with -1 for a free one.
Shape picture_axes(const importer::Port& port);
bool has_channels_last(const importer::Port& port);

}  // namespace burnish::tasks
