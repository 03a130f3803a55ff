#pragma once

#include "backend/cuda/services.h"
#include "backend/fused_ops.h"
#include "graph/convolution.h"
#include "graph/graph.h"

// The ops that this back end's passes make. Each op decomposes into what it replaced.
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

/// Attention as cuDNN takes it. The operands and then the results are the tensors that AttentionCall lists.
class LibraryAttention final : public ir::Op {
 public:
  explicit LibraryAttention(const AttentionCall& call) : call(call) {}
  std::string_view name() const override { return call.is_backward ? "AttentionBackward" : "Attention"; }
  std::string attributes() const override;
  Types infer(const Types& inputs) const override;
  ir::Values decompose(const ir::Values& inputs) const override;

  /// Among the operands, going backward.
  size_t log_sum_position() const { return call.mask_batch == 0 ? 4 : 5; }

  const AttentionCall call;
};

/// A float32 op, some of whose operands and results are stored in bfloat16.
class MixedStorage final : public ir::Op {
 public:
  MixedStorage(ir::OpPtr op, Types operands, std::vector<DType> results)
      : op(std::move(op)), operands(std::move(operands)), results(std::move(results)) {}
  std::string_view name() const override { return op->name(); }
  std::string attributes() const override;
  Types infer(const Types& inputs) const override;
  ir::Values decompose(const ir::Values& inputs) const override;

  const ir::OpPtr op;
  const Types operands;  // as `op` takes them
  const std::vector<DType> results;
};

/// Packs 4-bit integers two to a byte, the first in the low bits, or unpacks them.
class Nibbles final : public ir::Op {
 public:
  Nibbles(Type unpacked, bool packs) : unpacked(std::move(unpacked)), packs(packs) {}
  std::string_view name() const override { return packs ? "PackNibbles" : "UnpackNibbles"; }
  std::string attributes() const override { return to_string(unpacked); }
  Types infer(const Types& inputs) const override;
  void evaluate(const Arrays& inputs, const Arrays& outputs) const override;

  const Type unpacked;
  const bool packs;
};

/// Computes weights from their packed form, element by element. The body has views, element-wise functions,
/// conversions, gathers and Nibbles. The last operand is not the body's: the weights are not computed before it is.
class Unpack final : public ir::Op {
 public:
  explicit Unpack(ir::Graph body) : body(std::move(body)) {}
  std::string_view name() const override { return "Unpack"; }
  std::string attributes() const override { return to_string(body); }
  Types infer(const Types&) const override { return ir::types_of(body.outputs); }
  ir::Values decompose(const ir::Values& inputs) const override {
    return ir::call(body, ir::part(inputs, 0, body.inputs.size()));
  }

  const ir::Graph body;
};

/// Each channel has a filter of its own.
inline bool is_depthwise(const ir::ConvGeometry& geometry) {
  return geometry.groups == geometry.x.back() && geometry.groups == geometry.y.back();
}

}  // namespace burnish::cuda
