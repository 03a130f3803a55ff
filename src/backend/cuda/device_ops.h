#pragma once

#include "backend/fused_ops.h"
#include "graph/convolution.h"

// The ops that this back end's passes make, and those passes. Each op decomposes into what it replaced.
namespace burnish::cuda {

/// A FusedMap with several results, applied to each of `repeats` sets of operands. Each set has a shape of its own.
class MapGroup final : public ir::Op {
 public:
  using Instructions = std::vector<backend::FusedMap::Instruction>;

  /// `results` are numbered as an instruction's sources are.
  MapGroup(Instructions program, std::vector<size_t> results, size_t repeats)
      : program(std::move(program)), results(std::move(results)), repeats(repeats) {}
  std::string_view name() const override { return "Map"; }
  std::string attributes() const override;
  Types infer(const Types& inputs) const override;
  ir::Values decompose(const ir::Values& inputs) const override;

  const Instructions program;
  const std::vector<size_t> results;
  const size_t repeats;
};

/// A convolution as cuDNN takes it: the weights are [out, window..., in / groups], and no more padding is needed after
/// an axis than before it.
class LibraryConvolution final : public ir::Op {
 public:
  explicit LibraryConvolution(const ir::Convolution& plain) : plain(plain.direction, plain.geometry) {}
  std::string_view name() const override { return plain.name(); }
  std::string attributes() const override { return plain.attributes() + " outputs first"; }
  Types infer(const Types& inputs) const override;
  ir::Values decompose(const ir::Values& inputs) const override;

  const ir::Convolution plain;
};

/// Each channel has a filter of its own.
inline bool is_depthwise(const ir::ConvGeometry& geometry) {
  return geometry.groups == geometry.x.back() && geometry.groups == geometry.y.back();
}

/// Turns pointwise convolutions into products, and other float32 ones, but for depthwise, into LibraryConvolution.
ir::Values choose_convolutions(const ir::Values& outputs);

/// Joins maps that feed each other into one with several results. Then joins those that run the same program and feed
/// only the graph's outputs, as an optimizer's do.
ir::Values group_maps(const ir::Values& outputs);

}  // namespace burnish::cuda
