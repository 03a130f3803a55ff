#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "core/layout.h"
#include "graph/node.h"

namespace burnish::backend {

struct Epilogue;

/// How a kernel will find an operand. The layout's offset is zero: the pointer it gets is to the first element.
struct OperandSpec {
  DType dtype;
  Layout layout;

  /// The contents in host memory, if they are fixed, so that a kernel may repack them once.
  std::shared_ptr<const void> constant;

  /// On a device, the pointer will be a multiple of this. An output's is the same as `alignment_of` its bytes.
  size_t alignment = 1;

  Type type() const { return {dtype, layout.shape}; }
};

/// What may be assumed of the address of a block on a device. Rows of a larger block keep to it.
constexpr size_t alignment_of(size_t bytes) { return (bytes | 64) & -(bytes | 64); }

/// Outputs are always dense.
struct KernelRequest {
  ir::OpPtr op;
  std::vector<OperandSpec> inputs;
  Types outputs;
  int threads = 1;

  /// What the user knows the node as. May be empty.
  std::string origin;
};

struct Arguments {
  void* const* inputs;
  void* const* outputs;
  void* scratch;

  template <class T = float>
  const T* in(size_t position) const {
    return static_cast<const T*>(inputs[position]);
  }
  template <class T = float>
  T* out(size_t position = 0) const {
    return static_cast<T*>(outputs[position]);
  }
};

/// One op, specialised for its layouts and thread count. It holds no state of a run, so runs may share it.
class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual std::string_view implementation() const = 0;
  virtual void launch(const Arguments& arguments) const = 0;
  virtual size_t scratch_bytes() const { return 0; }

  /// True if the output may be the same memory as that input, given that it is dense and of the same size.
  virtual bool may_overwrite(size_t /*output*/, size_t /*input*/) const { return false; }

  /// False if a launch waits for its device or computes on the host, so that the device cannot record it.
  virtual bool is_recordable() const { return true; }

  /// True if it may round float32 operands to a lower precision.
  virtual bool rounds_operands() const { return false; }
};
using KernelPtr = std::unique_ptr<const Kernel>;

class Backend {
 public:
  virtual ~Backend() = default;
  virtual std::string_view name() const = 0;
  virtual std::shared_ptr<void> allocate(size_t bytes) const = 0;

  /// Where its memory is and its launches are queued. Null for the host.
  virtual const Device* device() const { return nullptr; }

  /// True if the node has a kernel of its own. A composite that has none is decomposed, and only nodes that have
  /// one are fused.
  virtual bool is_tuned(const ir::Node& node) const = 0;

  /// Asked of a tuned product.
  virtual bool takes_epilogue(const ir::Op& /*product*/, const Epilogue& /*epilogue*/) const { return true; }

  /// Passes of its own, around the compiler's fusion.
  virtual ir::Values before_fusion(const ir::Values& outputs) const { return outputs; }
  virtual ir::Values after_fusion(const ir::Values& outputs) const { return outputs; }

  /// May give null only if an operand is not dense. It is then asked again, with dense copies.
  virtual KernelPtr make_kernel(const KernelRequest& request) const = 0;
};

}  // namespace burnish::backend
